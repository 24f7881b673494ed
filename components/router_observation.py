"""The program's look at the routers' hosts."""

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
from vllm_cluster.steps.drift import DOCKER_DRIFT

from .failures import Failures
from .numbered_containers import first_fault, first_left_over
from .observation import Observation, is_mocked
from .sessions import (
    SHORT_LOGIN_SECONDS,
    ask_each,
    before_any_change,
    docker_actions,
    fleet_of,
    lease,
    ssh_options_of,
)
from .state import State


@dataclass
class RouterObservation(Observation):
    routers: dict[str, SeenRouter] = field(default_factory=dict)
    """What each host that was looked at said."""
    absent: list[str] = field(default_factory=list)
    """The hosts that may be down, and are."""


class RouterLook:
    """Begins with what takes no lease, so that it can run beside the looks at the groups."""

    def __init__(self, stack: StackPlan, unknown: Sequence[str], state: State) -> None:
        self._stack, self._seen = stack, RouterObservation()
        self._to_lease: Fleet[Target] | None = None
        if is_mocked() or not stack.routers:
            return
        self._seen = seen = RouterObservation(state=state, is_preview=pulumi.runtime.is_dry_run())
        seen.ssh_options = ssh_options_of(stack.routers, state)
        if unknown or not _are_real(stack, seen) or (seen.is_preview and not stack.spec.observe):
            return
        every = fleet_of(Target(*place.target) for place in stack.routers)
        fleet = _log_in(stack, every, seen)
        if seen.is_preview:
            _find_drift(stack, fleet, seen)
            every.close()
        else:
            with before_any_change():
                fleet.call(require_writable)
            self._to_lease, seen.end_lease = fleet, every.close

    def finish(self) -> RouterObservation:
        """Once the groups' leases are held, or two operators could each win one and both be refused."""
        stack, seen = self._stack, self._seen
        if self._to_lease is not None:
            lease(stack.router_cluster, self._to_lease)
            seen.failures = Failures(stack.router_cluster)
            if stack.spec.observe:
                _find_drift(stack, self._to_lease, seen)
        return seen


def _are_real(stack: StackPlan, seen: RouterObservation) -> bool:
    names = [place.name for place in stack.routers if ssh.is_placeholder(place.login.hostname)]
    if names and not seen.is_preview:
        raise HostError(
            f"router.hosts: the address of {', '.join(names)} is a placeholder, which is never dialled. "
            "Put your servers' addresses in `hosts`. Nothing was changed."
        )
    return not names


def _log_in(stack: StackPlan, every: Fleet[Target], seen: RouterObservation) -> Fleet[Target]:
    def log_in(host: Session[Target]) -> Session[Target]:
        is_hasty = seen.is_preview or stack.may_be_down(host.name)
        return host.open(SHORT_LOGIN_SECONDS) if is_hasty else host.open()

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
        request = last[host.name]
        return host.call(observe, owners[host.name], request.settings if request else None)

    seen.routers, unanswered = ask_each(fleet, ask)
    seen.notices += unanswered
    if stack.spec.docker.allow and stack.active:
        seen.docker = docker_actions(fleet[name] for name, one in seen.routers.items() if one.docker_error)
    for name, router in seen.routers.items():
        request = last[name]
        names = next(host.containers for host in request.hosts if host.name == name) if request else None
        seen.drift.by_host[name] = _judge(router, names)
        if name in seen.docker:
            seen.drift.by_host[name] |= DOCKER_DRIFT[seen.docker[name]]
        elif router.docker_error:
            seen.notices.append(f"{name}: {router.docker_error}")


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
        found["container"] = first_fault(router.containers, containers)
        found["service"] = first_left_over(router.containers, containers)
    return {part: reason for part, reason in found.items() if reason}
