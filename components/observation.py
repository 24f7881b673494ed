"""The program's own look at the hosts: Commands have no read, and dial nothing in a preview."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pulumi
from pulumi.runtime import mocks, settings

from vllm_cluster.agent.service import observation, switch
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.service import HostObservation, ObservedHost
from vllm_cluster.plan import Plan
from vllm_cluster.plan.requests import known_faults, service
from vllm_cluster.remote import Fleet, HostError, ssh
from vllm_cluster.remote.identity import Identity, identity_of
from vllm_cluster.steps.drift import Drift, judge, with_docker_action
from vllm_cluster.steps.known_faults import in_preview, lacks_supplies

from .failures import Failures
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

_UNKNOWN = (
    "{}: not known before `up`. So this preview looked at no host, and may show more changes than `up` makes."
)


@dataclass
class Observation:
    identities: dict[str, Identity] = field(default_factory=dict)
    """Of the hosts that were reached."""
    drift: Drift = field(default_factory=Drift)
    notices: list[str] = field(default_factory=list)
    ssh_options: dict[str, list[str]] = field(default_factory=dict)
    """For Docker's provider and for `destroy`, which run `ssh` themselves."""
    state: State = field(default_factory=State)
    hosts: dict[str, HostObservation] = field(default_factory=dict)
    """What each host that was looked at said, for the review."""
    docker: dict[str, str] = field(default_factory=dict)
    """By host, what `up` has consent to do about Docker there, and must."""
    faults: list[Finding] = field(default_factory=list)
    """What a preview knows would stop `up`."""
    is_new: bool = False
    """The group has a host on which `up` has never got as far as staging."""
    may_lack: bool = False
    """It is new, and `up` might otherwise find what its hosts lack one step at a time."""
    refusal: HostError | None = None
    """Why `up` cannot use the hosts of a new group. It is raised once the others have been checked too."""
    is_preview: bool = False
    failures: Failures | None = None
    end_lease: Callable[[], None] = lambda: None


def is_mocked() -> bool:
    return isinstance(settings.get_engine(), mocks.MockEngine)


def observe(plan: Plan, unknown: Sequence[str], await_state: Callable[[], State]) -> Observation:
    """`unknown` are the keys for which the plan has only a stand-in."""
    if is_mocked():
        return Observation()
    seen = Observation(notices=[_UNKNOWN.format(", ".join(unknown))]) if unknown else _look(plan, await_state)
    seen.state, seen.is_preview = await_state(), pulumi.runtime.is_dry_run()
    seen.is_new = _is_new(plan, seen.state)
    seen.ssh_options = ssh_options_of(plan.nodes, seen.state)
    return seen


def _is_new(plan: Plan, state: State) -> bool:
    stages = [(name, last.get("triggers")) for name, last in state.by_name.items() if name.endswith("-stage")]
    return not all(
        any(name.endswith(f"-{node.identity}-stage") and folder == [node.folder] for name, folder in stages)
        for node in plan.nodes
    )


def _look(plan: Plan, await_state: Callable[[], State]) -> Observation:
    preview = pulumi.runtime.is_dry_run()
    placeholders = [
        f"hosts[{index}].address"
        for index, node in enumerate(plan.nodes)
        if ssh.is_placeholder(node.login.hostname)
    ]
    if placeholders:
        keys = ", ".join(placeholders[:4]) + (" and more" if len(placeholders) > 4 else "")
        notice = f"{keys}: a placeholder, which is never dialled. Put your servers' addresses there."
        if preview:
            return Observation(notices=[notice])
        raise HostError(f"{notice} Nothing was changed.")
    if preview and not plan.spec.observe:
        return Observation()
    fleet = fleet_of(service.observe(plan, node) for node in plan.nodes)
    return _for_preview(plan, fleet) if preview else _for_update(plan, fleet, await_state)


def _for_preview(plan: Plan, fleet: Fleet[ObservedHost]) -> Observation:
    identities, unreachable = fleet.attempt(lambda host: identity_of(host.open(SHORT_LOGIN_SECONDS)))
    reached = Fleet(fleet[name] for name in identities)
    found = _find_drift(plan, reached, identities)
    found.faults = in_preview(known_faults.request(plan), reached, found.hosts)
    found.notices[:0] = map(str, unreachable.values())
    fleet.close()
    return found


def _for_update(plan: Plan, fleet: Fleet[ObservedHost], await_state: Callable[[], State]) -> Observation:
    try:
        with before_any_change():
            fleet.each(lambda host: host.open().call(observation.require_writable))
    except HostError as refusal:
        if _is_new(plan, await_state()):
            return Observation(refusal=refusal, may_lack=True)
        raise
    state = await_state()
    lease(plan.cluster, fleet)
    with before_any_change():
        identities = fleet.each(identity_of)
    if plan.spec.observe:
        seen = _find_drift(plan, fleet, identities)
    else:
        seen = Observation(identities, _left_staged(plan, fleet, state))
    if _is_new(plan, state):
        seen.may_lack = bool(seen.docker) or lacks_supplies(known_faults.request(plan), fleet, seen.hosts)
    seen.failures, seen.end_lease = Failures(plan.cluster), fleet.close
    return seen


def _find_drift(plan: Plan, fleet: Fleet[ObservedHost], identities: dict[str, Identity]) -> Observation:
    said, unanswered = ask_each(fleet, lambda host: host.call(observation.observe, host.target.wanted))
    silent = [fleet[name] for name, one in said.items() if one.docker_error]
    docker = docker_actions(silent) if plan.spec.docker.allow else {}
    drift = judge(plan.revision, plan.head.name, said, docker)
    hosts = {name: with_docker_action(one, docker.get(name)) for name, one in said.items()}
    return Observation(identities, drift, [*unanswered, *drift.notices], hosts=hosts, docker=docker)


def _left_staged(plan: Plan, fleet: Fleet[ObservedHost], state: State) -> Drift:
    """A killed `up` can stage or switch without Pulumi noting it, and this one would then keep that."""
    stages = {name: last.get("stdin", "") for name, last in state.by_name.items() if name.endswith("-stage")}
    noted = Fleet(
        fleet[node.name]
        for node in plan.nodes
        if any(f"-{node.identity}-" in name and plan.revision in stdin for name, stdin in stages.items())
    )
    left, _ = noted.attempt(
        lambda host: host.call(switch.upcoming_revision, host.target.wanted.container.name)
    )
    others = [name for name, revision in left.items() if revision not in ("", plan.revision)]
    return Drift({name: {"revision": "an unfinished `up` left another revision staged"} for name in others})
