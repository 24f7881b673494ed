"""The request of the step that installs Docker, which is for the whole stack."""

from collections.abc import Collection

from ...contract.docker import Host, Request
from ..stack import StackPlan


def request(stack: StackPlan, absent: Collection[str] = ()) -> Request | None:
    """None without consent. `absent` are the routers that may be down, and are."""
    hosts: dict[str, Host] = {}
    for place in (*(node for plan in stack.active for node in plan.nodes), *stack.routers):
        if place.name not in absent:
            hosts.setdefault(place.name, Host(*place.target, [])).folders.append(place.folder)
    return Request(list(hosts.values())) if stack.spec.docker.allow and stack.active else None
