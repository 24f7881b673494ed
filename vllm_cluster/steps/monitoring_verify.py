"""Sees that Prometheus, Alertmanager and Grafana answer. Like the step before it, it only warns."""

from ..agent.monitoring import containers
from ..contract.monitoring import VerifyRequest
from ..remote import HostError, connect
from .monitoring_config import UNAFFECTED
from .output import progress, warn


def run(request: VerifyRequest) -> None:
    try:
        with connect(request.hosts, progress) as fleet:
            fleet.each(lambda host: host.call(containers.await_all, host.target.containers))
    except HostError as error:
        warn(f"monitoring does not work: {error} {UNAFFECTED}")
