"""The program's own SSH sessions, as the looks at the groups, the routers and monitoring use them."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import pulumi

from vllm_cluster.agent.host import docker_setup
from vllm_cluster.contract.target import Target
from vllm_cluster.plan import Place
from vllm_cluster.remote import Fleet, HostError, Session, ssh
from vllm_cluster.remote.identity import require_live_agent
from vllm_cluster.remote.lease import hold_lease
from vllm_cluster.remote.session import R, T

from .engine_watch import when_engine_is_gone
from .state import State

SHORT_LOGIN_SECONDS = 8
"""For a host that the run can do without."""
_OBSERVE_SECONDS = 60
# pulumi-docker prefers these to the host that it is given.
_AMBIENT_DOCKER = (
    "DOCKER_CONTEXT",
    "DOCKER_CERT_PATH",
    "DOCKER_CA_MATERIAL",
    "DOCKER_CERT_MATERIAL",
    "DOCKER_KEY_MATERIAL",
)


def fleet_of(targets: Iterable[T]) -> Fleet[T]:
    """Not yet open. In an `up` the steps travel over its connections."""
    require_live_agent()
    if ambient := [name for name in _AMBIENT_DOCKER if os.environ.get(name)]:
        raise HostError(f"{', '.join(ambient)} would send Docker's calls to another daemon. Unset it.")
    is_preview = pulumi.runtime.is_dry_run()
    fleet = Fleet(Session(target, role="alone" if is_preview else "offer") for target in targets)
    atexit.register(fleet.close)
    return fleet


@contextmanager
def before_any_change() -> Iterator[None]:
    try:
        yield
    except HostError as error:
        raise HostError(f"{error}\nNothing was changed.") from None


def lease(cluster: str, fleet: Fleet[Target]) -> None:
    """Until the fleet is closed, or this program exits."""
    with before_any_change():
        hold_lease(cluster, fleet)
    when_engine_is_gone(fleet.close)


def ask_each(fleet: Fleet[T], ask: Callable[[Session[T]], R]) -> tuple[dict[str, R], list[str]]:
    """The answers by host, and a notice for each host that gave none in time."""
    for session in fleet:
        session.patience = _OBSERVE_SECONDS
    answers, failures = fleet.attempt(ask)
    # The lease goes on in these sessions, and a slow renewal must not close what the steps travel over.
    for session in fleet:
        session.patience = None
    return answers, list(map(str, failures.values()))


def docker_actions(hosts: Iterable[Session[Target]]) -> dict[str, str]:
    """INSTALL or START, for the hosts on which that would make Docker answer."""
    needed, _ = Fleet(hosts).attempt(lambda host: host.call(docker_setup.needed))
    return {name: action for name, action in needed.items() if action}


def ssh_options_of(places: Iterable[Place], state: State) -> dict[str, list[str]]:
    return {
        place.name: ssh.stored_options(place.ssh, _was_strict(state, place))
        for place in places
        if not ssh.is_placeholder(place.host.address)
    }


def _was_strict(state: State, place: Place) -> bool | None:
    for name, provider in state.by_name.items():
        if name.endswith(f"-{place.identity}") and "sshOpts" in provider:
            return "StrictHostKeyChecking=yes" in str(provider["sshOpts"])
    return None
