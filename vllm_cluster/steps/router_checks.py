"""Checks the routers' hosts, without changing anything."""

from ..agent.router import checks
from ..contract.findings import Finding
from ..contract.router import PrepareRequest
from ..contract.target import Target
from ..remote import Fleet
from .findings import from_agents, lost, with_waivers


def examine(request: PrepareRequest, fleet: Fleet[Target]) -> list[Finding]:
    """It logs in to each host. The findings have the stack's waivers applied."""
    found, failures = fleet.attempt(lambda host: host.open().call(checks.inspect, request.settings))
    return [*with_waivers(from_agents(found), request.waive), *lost(failures)]
