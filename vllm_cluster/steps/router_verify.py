"""Sees that every router answers and reaches every group, and then stops the containers that they replace."""

import time
from contextlib import closing, suppress

from ..agent.router import control, service
from ..agent.service import control as engine
from ..contract.router import Replica, RouterHost, ServeRequest, SharedAddress
from ..remote import Fleet, HostError, Session, connect
from .output import progress, warn

_ELECTION_SECONDS = 30


def run(request: ServeRequest) -> None:
    with connect(request.hosts, progress) as fleet:
        fleet.each(lambda host: host.call(service.await_containers, host.target.containers))
        _require_routes(fleet, request.heads)
        fleet.each(lambda host: host.call(service.retire_others, host.target.containers))
        if request.settings.shared:
            _await_holder(fleet, request.settings.shared)


def _require_routes(fleet: Fleet[RouterHost], heads: list[Replica]) -> None:
    soon = fleet.call(control.unreached, [head.group for head in heads], 3)
    serving = []
    for head in (head for head in heads if any(head.group in found for found in soon.values())):
        if _serves(head):
            serving.append(head.group)
        else:
            warn(f"the group {head.group} does not serve now. The routers will use it when it does.")
    late = fleet.call(control.unreached, serving) if serving else {}
    if problems := [f"{name}: {problem}" for name, found in late.items() for problem in found.values()]:
        raise HostError("\n".join(problems))


def _serves(replica: Replica) -> bool:
    with suppress(HostError), closing(Session(replica.head)) as head:
        status = head.open().call(engine.status)
        return bool(status and status.group and status.group.phase == "serving")
    return False


def _await_holder(fleet: Fleet[RouterHost], shared: SharedAddress) -> None:
    """Routers that do not hear each other all take the address, and at the same moment."""
    deadline, agreed = time.monotonic() + _ELECTION_SECONDS, 0
    while agreed < 3:
        holders = [name for name, seen in fleet.call(control.read).items() if seen and seen.holds_address]
        agreed = agreed + 1 if len(holders) == 1 else 0
        if agreed or time.monotonic() < deadline:
            time.sleep(0.5)
        elif holders:
            raise HostError(
                f"router.address: {' and '.join(holders)} each hold {shared.address}, since they do not hear "
                "each other. Let VRRP (IP protocol 112) pass between them, then run `pulumi up` again."
            )
        else:
            raise HostError(
                f"router.address: no router has taken {shared.address}. "
                "Read `docker logs` of keepalived's container on a router's host."
            )
