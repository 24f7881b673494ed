"""Takes groups out of the routers for as long as a step works on them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from ..agent.router import control as router
from ..agent.service import control
from ..contract.router import Rolling, Stop
from ..contract.target import Target
from ..remote import Fleet, HostError, Session

Say = Callable[[str], None]

_OPTIONAL_LOGIN_SECONDS = 4
_POLL_SECONDS = 0.5


@contextmanager
def taken_out(
    rolling: Rolling | None, say: Say, wait_for_replicas: bool = True, put_back: bool = True
) -> Iterator[Fleet[Target]]:
    """Yields the routers. A drain ends with its connection, so also when this process fails or is killed."""
    if rolling is None:
        yield Fleet([])
        return
    groups = [stop.group for stop in rolling.stops]
    with routers_of(rolling, say) as routers:
        for stop in rolling.stops if wait_for_replicas else ():
            _await_replica(stop, routers, say)
        _drain(rolling, routers, say)
        yield routers
        if put_back:
            routers.call(router.put_back, groups)


@contextmanager
def routers_of(rolling: Rolling | None, say: Say) -> Iterator[Fleet[Target]]:
    """Less those on the hosts of paused groups that are down."""

    def reach(host: Session[Target]) -> Session[Target]:
        return host.open(_OPTIONAL_LOGIN_SECONDS) if host.name in optional else host.open()

    targets, optional = (rolling.routers, rolling.optional) if rolling else ([], ())
    with closing(Fleet(Session(target, say) for target in targets)) as fleet:
        reached, failures = fleet.attempt(reach)
        if needed := [str(failure) for name, failure in failures.items() if name not in optional]:
            raise HostError("\n".join([*needed, "No group can be drained without its routers."]))
        yield Fleet(reached.values())


def _drain(rolling: Rolling, routers: Fleet[Target], say: Say) -> None:
    groups = [stop.group for stop in rolling.stops]
    # Without a replica, clients would only wait longer: the engine finishes its requests as it stops.
    seconds = max(stop.drain if stop.replicas else 0 for stop in rolling.stops)
    if routers.sessions:
        say(f"draining {', '.join(groups)} at the routers")
    left = sum(routers.call(router.drain, groups, seconds).values())
    if left and seconds:
        say(f"{left} requests still run after {seconds} s. The engine gives them as long again")


def _await_replica(stop: Stop, routers: Fleet[Target], say: Say) -> None:
    """Returns once the group can be spared, or when no replica is meant to run."""
    if not stop.replicas or _one_serves(stop, routers):
        return
    heads = {stop.group: stop.head} | {replica.group: replica.head for replica in stop.replicas}
    deadline, said = time.monotonic() + stop.patience, False
    with closing(Fleet(Session(replace(head, name=group)) for group, head in heads.items())) as fleet:
        fleet.attempt(Session.open)
        own, *others = fleet
        while _phase(own) == "serving":
            phases = {host.name: _phase(host) for host in others}
            unwatched = not_up_at(routers) if "serving" in phases.values() else set()
            phases |= {name: "not reached by a router" for name in unwatched if phases.get(name) == "serving"}
            if "serving" in phases.values() or set(phases.values()) == {"stopped"}:
                return
            found = ", ".join(f"{name} is {phase}" for name, phase in phases.items())
            if set(phases.values()) <= {"stopped", "down", "unreachable"} or time.monotonic() > deadline:
                raise HostError(
                    f"{stop.group} is the last replica that serves, so it was left as it is: {found}. Mend "
                    "one of those, and try again. To accept the outage instead, set `paused: true` on them."
                )
            if not said:
                say(f"{stop.group} is the last replica that serves, so it waits for another: {found}")
            said = True
            time.sleep(_POLL_SECONDS)


def _one_serves(stop: Stop, routers: Fleet[Target]) -> bool:
    """The usual case, which needs a login to only one of the replicas."""
    unwatched = not_up_at(routers)
    for replica in [one for one in stop.replicas if one.group not in unwatched][:1]:
        with suppress(HostError), closing(Session(replace(replica.head, name=replica.group))) as head:
            return _phase(head.open()) == "serving"
    return False


def _phase(head: Session[Target]) -> str:
    with suppress(HostError):
        if head.call(control.stopped):
            return "stopped"
        status = head.call(control.status)
        return status.group.phase if status and status.group and not status.node.held else "down"
    return "unreachable"


def not_up_at(routers: Fleet[Target]) -> set[str]:
    """The groups that a router knows, and sends no request to."""
    seen = filter(None, routers.call(router.read).values())
    return {name for status in seen for name, group in status.groups.items() if group.state != "up"}
