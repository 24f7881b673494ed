"""The checks of the routers' hosts."""

from dataclasses import replace

from ..agent.checks import daemon
from ..agent.checks.catalog import ROUTER
from ..contract.findings import Finding
from ..contract.target import Target
from ..plan import StackPlan, router
from ..remote import Fleet
from ..steps import router_checks
from ..steps.findings import from_agents, with_waivers
from .fleets import unopened
from .result import Result, result_of

_NEED_DOCKER = ("docker-enabled", "ports-free", "claims")


def examine(stack: StackPlan) -> Result:
    asked = router.prepare_request(stack)
    with unopened(asked.hosts) as fleet:
        findings = router_checks.examine(asked, fleet)
        lost, dockerless = ({one.host for one in findings if one.check == id} for id in ("ssh", "docker"))
        if stack.spec.docker.allow:
            findings = _with_consent(findings, Fleet(map(fleet.__getitem__, dockerless)), asked.waive)
    # `up` goes on without the routers on a paused group's hosts, as long as another answers.
    spared = set(filter(stack.may_be_down, lost)) if len(lost) < len(asked.hosts) else set()
    findings = [replace(one, level="warning") if one.host in spared else one for one in findings]
    unused = {"router-tls": not asked.settings.tls, "router-address": not asked.settings.shared}
    ids = [one for one in ROUTER if not unused.get(one)]
    skipped = {
        host.name: ids if host.name in lost else _NEED_DOCKER if host.name in dockerless else ()
        for host in asked.hosts
    }
    return result_of(findings, ids, skipped)


def _with_consent(findings: list[Finding], dockerless: Fleet[Target], waive: list[str]) -> list[Finding]:
    """In `up` the routers' own checks come after Docker's install, so they know nothing of it."""
    planned, _ = dockerless.attempt(lambda host: host.call(daemon.check_plain_setup))
    kept = [one for one in findings if one.check != "docker" or not planned.get(one.host)]
    return kept + with_waivers(from_agents(planned), waive)
