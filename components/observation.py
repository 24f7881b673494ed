"""The program's own look at the hosts: Commands have no read, and dial nothing in a preview."""

import atexit
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pulumi
from pulumi.runtime import mocks, settings

from vllm_cluster.agent.service import observation, switch
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.service import HostObservation, ObservedHost
from vllm_cluster.plan import Place, Plan
from vllm_cluster.plan.requests import known_faults, service
from vllm_cluster.remote import Fleet, HostError, Session, ssh
from vllm_cluster.remote.identity import Identity, identity_of, require_live_agent
from vllm_cluster.remote.lease import hold_lease
from vllm_cluster.steps.drift import Drift, judge
from vllm_cluster.steps.known_faults import in_preview, lacks_supplies

from .engine_watch import when_engine_is_gone
from .failures import Failures
from .state import State

_PREVIEW_LOGIN_SECONDS = 8
_OBSERVE_SECONDS = 60
_UNKNOWN = (
    "{}: not known before `up`. So this preview looked at no host, and may show more changes than `up` makes."
)
# pulumi-docker prefers these to the host that it is given.
_AMBIENT_DOCKER = (
    "DOCKER_CONTEXT",
    "DOCKER_CERT_PATH",
    "DOCKER_CA_MATERIAL",
    "DOCKER_CERT_MATERIAL",
    "DOCKER_KEY_MATERIAL",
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


def observe(plan: Plan, unknown: Sequence[str], state: State) -> Observation:
    """`unknown` are the keys for which the plan has only a stand-in."""
    if is_mocked():
        return Observation()
    seen = Observation(notices=[_UNKNOWN.format(", ".join(unknown))]) if unknown else _look(plan, state)
    seen.state, seen.is_preview = state, pulumi.runtime.is_dry_run()
    seen.is_new = _is_new(plan, state)
    real = [node for node in plan.nodes if not ssh.is_placeholder(node.host.address)]
    seen.ssh_options = {
        node.name: ssh.stored_options(node.ssh, _was_strict(seen.state, node)) for node in real
    }
    return seen


def _is_new(plan: Plan, state: State) -> bool:
    stages = [(name, last.get("triggers")) for name, last in state.by_name.items() if name.endswith("-stage")]
    return not all(
        any(name.endswith(f"-{node.identity}-stage") and folder == [node.folder] for name, folder in stages)
        for node in plan.nodes
    )


def _was_strict(state: State, node: Place) -> bool | None:
    for name, provider in state.by_name.items():
        if name.endswith(f"-{node.identity}") and "sshOpts" in provider:
            return "StrictHostKeyChecking=yes" in str(provider["sshOpts"])
    return None


def _look(plan: Plan, state: State) -> Observation:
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
    _require_plain_environment()
    targets = [service.observe(plan, node) for node in plan.nodes]
    fleet = Fleet(Session(target, role="alone" if preview else "offer") for target in targets)
    atexit.register(fleet.close)
    return _for_preview(plan, fleet) if preview else _for_update(plan, fleet, state)


def _for_preview(plan: Plan, fleet: Fleet[ObservedHost]) -> Observation:
    identities, unreachable = fleet.attempt(lambda host: identity_of(host.open(_PREVIEW_LOGIN_SECONDS)))
    reached = Fleet(fleet[name] for name in identities)
    found = _find_drift(plan, reached, identities)
    found.faults = in_preview(known_faults.request(plan), reached, found.hosts)
    found.notices[:0] = map(str, unreachable.values())
    fleet.close()
    return found


def _for_update(plan: Plan, fleet: Fleet[ObservedHost], state: State) -> Observation:
    is_new = _is_new(plan, state)
    try:
        fleet.each(lambda host: host.open().call(observation.require_writable))
    except HostError as error:
        refusal = HostError(f"{error}\nNothing was changed.")
        if is_new:
            return Observation(refusal=refusal, may_lack=True)
        raise refusal from None
    try:
        # Until the service has answered, or this program exits.
        hold_lease(plan.cluster, fleet)
        when_engine_is_gone(fleet.close)
        identities = fleet.each(identity_of)
    except HostError as error:
        raise HostError(f"{error}\nNothing was changed.") from None
    if plan.spec.observe:
        seen = _find_drift(plan, fleet, identities)
    else:
        seen = Observation(identities, _left_staged(plan, fleet, state))
    seen.may_lack = is_new and lacks_supplies(known_faults.request(plan), fleet, seen.hosts)
    seen.failures, seen.end_lease = Failures(plan.cluster), fleet.close
    return seen


def _find_drift(plan: Plan, fleet: Fleet[ObservedHost], identities: dict[str, Identity]) -> Observation:
    for session in fleet:
        session.patience = _OBSERVE_SECONDS
    seen, failures = fleet.attempt(lambda host: host.call(observation.observe, host.target.wanted))
    # The lease goes on in these sessions, and a slow renewal must not close what the steps travel over.
    for session in fleet:
        session.patience = None
    drift = judge(plan.revision, plan.head.name, seen)
    return Observation(identities, drift, [*map(str, failures.values()), *drift.notices], hosts=seen)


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


def _require_plain_environment() -> None:
    require_live_agent()
    if ambient := [name for name in _AMBIENT_DOCKER if os.environ.get(name)]:
        raise HostError(f"{', '.join(ambient)} would send Docker's calls to another daemon. Unset it.")
