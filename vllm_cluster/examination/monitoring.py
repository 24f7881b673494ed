"""The checks of monitoring's host. They only warn, since `up` goes on without monitoring."""

from dataclasses import replace

from ..agent.checks import daemon
from ..agent.monitoring import service
from ..contract.findings import Finding
from ..plan import StackPlan
from ..plan.monitoring import config_request
from ..remote import HostError
from ..steps.findings import lost, with_waivers
from .fleets import unopened
from .result import Result, result_of
from .supplies import IMAGE, UNKNOWN, of_image

_IDS = ["ssh", "docker", "docker-enabled", "ports-free", "claims", IMAGE]


def examine(stack: StackPlan) -> Result:
    asked = config_request(stack, [], [])
    with unopened(asked.hosts) as fleet:
        host = fleet.head
        try:
            problem = host.open().call(daemon.unusable)
            if problem:
                planned = host.call(daemon.check_plain_setup) if asked.installs_docker else []
                findings, skipped = planned or [Finding("docker", problem)], _IDS[2:-1]
            else:
                findings, skipped = host.call(service.inspect, asked.settings.ports), []
            for program, wanted in asked.images.items():
                found = of_image(wanted, f"monitoring.{program}Image", fleet)
                findings += [found] if found and found != UNKNOWN else []
        except HostError as failure:
            findings, skipped = lost({host.name: failure}), _IDS
    findings = [replace(found, level="warning", host=host.name) for found in findings]
    return result_of(with_waivers(findings, asked.waive), _IDS, {host.name: skipped})
