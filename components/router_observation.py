"""The program's look at the routers' hosts."""

import atexit
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import pulumi

from vllm_cluster.agent.router.observation import observe
from vllm_cluster.agent.service.observation import require_writable
from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.router import SeenRouter, ServeRequest
from vllm_cluster.contract.service import Part
from vllm_cluster.contract.target import Target
from vllm_cluster.plan import StackPlan
from vllm_cluster.remote import Fleet, HostError, Session, ssh
from vllm_cluster.remote.identity import identity_of
from vllm_cluster.remote.lease import hold_lease

from .engine_watch import when_engine_is_gone
from .failures import Failures
from .observation import Observation, _require_plain_environment, _was_strict, is_mocked
from .state import State

_SHORT_LOGIN_SECONDS = 8
_OBSERVE_SECONDS = 60


@dataclass
class RouterObservation(Observation):
    routers: dict[str, SeenRouter] = field(default_factory=dict)
    """What each host that was looked at said."""
    absent: list[str] = field(default_factory=list)
    """The hosts that may be down, and are."""


def observe_routers(stack: StackPlan, unknown: Sequence[str], state: State) -> RouterObservation:
    if is_mocked() or not stack.routers:
        return RouterObservation()
    seen = RouterObservation(state=state, is_preview=pulumi.runtime.is_dry_run())
    seen.ssh_options = {
        place.name: ssh.stored_options(place.ssh, _was_strict(seen.state, place))
        for place in stack.routers
        if not ssh.is_placeholder(place.host.address)
    }
    if not unknown and _are_real(stack, seen) and (stack.spec.observe or not seen.is_preview):
        _look(stack, seen)
    return seen


def _are_real(stack: StackPlan, seen: RouterObservation) -> bool:
    names = [place.name for place in stack.routers if ssh.is_placeholder(place.login.hostname)]
    if names and not seen.is_preview:
        raise HostError(
            f"router.hosts: the address of {', '.join(names)} is a placeholder, which is never dialled. "
            "Put your servers' addresses in `hosts`. Nothing was changed."
        )
    return not names


def _look(stack: StackPlan, seen: RouterObservation) -> None:
    _require_plain_environment()
    every = Fleet(
        Session(Target(*place.target), role="alone" if seen.is_preview else "offer")
        for place in stack.routers
    )
    atexit.register(every.close)
    fleet = _log_in(stack, every, seen)
    if not seen.is_preview:
        try:
            fleet.call(require_writable)
            hold_lease(stack.router_cluster, fleet)
        except HostError as error:
            raise HostError(f"{error}\nNothing was changed.") from None
        when_engine_is_gone(every.close)
        seen.failures, seen.end_lease = Failures(stack.router_cluster), every.close
    if stack.spec.observe:
        _find_drift(stack, fleet, seen)
    if seen.is_preview:
        every.close()


def _log_in(stack: StackPlan, every: Fleet[Target], seen: RouterObservation) -> Fleet[Target]:
    def log_in(host: Session[Target]) -> Session[Target]:
        is_hasty = seen.is_preview or stack.may_be_down(host.name)
        return host.open(_SHORT_LOGIN_SECONDS) if is_hasty else host.open()

    seen.identities, failures = every.attempt(lambda host: identity_of(log_in(host)))
    # Without any router there would be no service to bring up.
    seen.absent = [name for name in failures if stack.may_be_down(name) and seen.identities]
    needed = [str(error) for name, error in failures.items() if name not in seen.absent]
    if needed and not seen.is_preview:
        raise HostError("\n".join([*needed, "Nothing was changed."]))
    seen.notices += needed
    seen.notices += [
        f"{name}: does not answer, so its router is left as it is. Run `pulumi up` again when it is back."
        for name in seen.absent
    ]
    return Fleet(every[name] for name in seen.identities)


def _find_drift(stack: StackPlan, fleet: Fleet[Target], seen: RouterObservation) -> None:
    owners = {place.name: place.identity for place in stack.routers}
    last = {host.name: _last_request(seen.state, host.target) for host in fleet}

    def ask(host: Session[Target]) -> SeenRouter:
        request, host.patience = last[host.name], _OBSERVE_SECONDS
        try:
            return host.call(observe, owners[host.name], request.settings if request else None)
        finally:
            host.patience = None

    seen.routers, failures = fleet.attempt(ask)
    seen.notices += map(str, failures.values())
    for name, router in seen.routers.items():
        if router.docker_error:
            seen.notices.append(f"{name}: {router.docker_error}")
        request = last[name]
        names = next(host.containers for host in request.hosts if host.name == name) if request else None
        seen.drift.by_host[name] = _judge(router, names)


def _last_request(state: State, target: Target) -> ServeRequest | None:
    """Of the last `up` that configured this router."""
    for name, outputs in state.by_name.items():
        if name.endswith("-router_config") and "stdin" in outputs:
            request = from_json(ServeRequest, json.loads(outputs["stdin"]))
            if any((host.name, host.folder) == (target.name, target.folder) for host in request.hosts):
                return request
    return None


def _judge(router: SeenRouter, containers: list[str] | None) -> dict[Part, str]:
    """`containers` are those that the last `up` gave it, if that reached this host."""
    found: dict[Part, str | None] = {"revision": router.config_fault}
    if containers is not None:
        found["agent"] = None if router.has_folder else "the router's folder is not on the host"
    if containers and not router.docker_error:
        faults = {one.name: one.fault for one in router.containers}
        of_wanted = (faults.get(name, f"the container {name} is missing") for name in containers)
        found["container"] = next(filter(None, of_wanted), None)
        if strays := sorted(set(faults) - set(containers)):
            found["service"] = f"the container {strays[0]} is left over"
    return {part: reason for part, reason in found.items() if reason}
