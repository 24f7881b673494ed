"""Looks at a stack's groups, its routers and its monitoring side by side."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from dataclasses import replace
from typing import NamedTuple

import pulumi

from vllm_cluster.agent.service import control
from vllm_cluster.contract.docker import START
from vllm_cluster.contract.status import PAUSE
from vllm_cluster.contract.target import Target
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.plan.sharing import by_weights
from vllm_cluster.plan.stack import keys_in_group, with_group
from vllm_cluster.remote import Fleet, HostError, Session, ssh
from vllm_cluster.steps.drift import PAUSED, Drift
from vllm_cluster.steps.known_faults import MODEL_PATH

from .monitoring_observation import MonitoringObservation, observe_monitoring
from .observation import Observation, is_mocked, observe
from .paused import hosts_in_state
from .router_observation import RouterLook
from .state import State, read_state

Observer = Callable[[Plan, Sequence[str]], Observation]
_PAUSED_LOGIN_SECONDS = 4
# sshd begins to drop logins when this many are under way.
_LOGINS_AT_ONCE = 10


class Looks(NamedTuple):
    """The futures are done. They hold back their errors, since the groups' refusals come first."""

    groups: dict[str, Observation]
    routers: Future[RouterLook]
    monitoring: Future[MonitoringObservation]


def look_at_hosts(name: str, stack: StackPlan, unknown: Sequence[str], observer: Observer | None) -> Looks:
    """`observer` stands in for the look at the groups' hosts."""
    reading: Future[State] = Future()

    def look(plan: Plan) -> Observation:
        if observer:
            return observer(plan, list(keys_in_group(stack, plan, unknown).values()))
        if plan.paused:
            return _of_paused(plan, reading.result(), unknown)
        return observe(plan, unknown, reading.result)

    with ThreadPoolExecutor(len(stack.groups) + 2) as pool:
        # Pulumi keeps its settings in the context.
        looks = {plan.group: pool.submit(copy_context().run, look, plan) for plan in stack.groups}
        # While they log in. Only this thread may call the engine.
        try:
            reading.set_result(state := State() if observer or is_mocked() else read_state())
        finally:
            reading.cancel()
        if not is_mocked() and _would_crowd_sshd(stack):
            wait(looks.values())
        routers = pool.submit(copy_context().run, RouterLook, stack, unknown, state)
        monitoring = pool.submit(copy_context().run, observe_monitoring, name, stack, unknown, state)
    raise_together([failure for one in looks.values() if (failure := one.exception())])
    seen = {group: one.result() for group, one in looks.items()}
    _allow_copies_between_groups(stack, seen)
    for plan in stack.active:
        one, head = seen[plan.group], plan.head.name
        # The hosts cannot tell if they were down at the pause, or are not asked.
        if one.state.of(f"{with_group(name, plan.group)}-pause") and one.docker.get(head) != START:
            one.drift.by_host.setdefault(head, {})["service"] = PAUSED
    return Looks(seen, routers, monitoring)


def raise_together(failures: Sequence[BaseException]) -> None:
    if unexpected := [failure for failure in failures if not isinstance(failure, HostError)]:
        raise unexpected[0]
    if failures[1:]:
        lines = [line for failure in failures for line in str(failure).splitlines()]
        # Each closes with the same line.
        raise HostError("\n".join(reversed(dict.fromkeys(reversed(lines)))))
    if failures:
        raise failures[0]


def _would_crowd_sshd(stack: StackPlan) -> bool:
    """Whether all the logins together are too many for one host, or for a jump host."""
    others = [*stack.routers, *filter(None, [stack.monitoring])]
    places = [*others, *(node for plan in stack.groups for node in plan.nodes)]
    if not others or len(places) <= _LOGINS_AT_ONCE:
        return False
    try:
        logins = Counter((ssh.jump_of(place.ssh) or place.ssh).address for place in places)
    except HostError:
        return True  # The look at that host reports it.
    return max(logins.values()) > _LOGINS_AT_ONCE


def _of_paused(plan: Plan, state: State, unknown: Sequence[str]) -> Observation:
    """A host that was down when its group was paused starts the engine again at its boot."""
    seen = Observation(state=state, is_preview=pulumi.runtime.is_dry_run())
    if unknown or not plan.spec.observe or not hosts_in_state(state, plan.cluster):
        return seen

    def may_run(host: Session[Target]) -> bool:
        host.open(_PAUSED_LOGIN_SECONDS).patience = _PAUSED_LOGIN_SECONDS
        return bool(host.call(control.staged)) and PAUSE not in host.call(control.holds)

    with closing(Fleet(Session(Target(*node.target), role="alone") for node in plan.nodes)) as fleet:
        running = [host for host, runs in fleet.attempt(may_run)[0].items() if runs]
    return replace(seen, drift=Drift({host: {"service": "it is not stopped"} for host in running}))


def _allow_copies_between_groups(stack: StackPlan, seen: dict[str, Observation]) -> None:
    """A model that a group's hosts lack may come from another group's."""
    for plans in by_weights(stack.active):
        sharing = [seen[plan.group] for plan in plans]
        named = [seen[plan.group] for plan in plans if plan.spec.model.from_host]
        if not all(any(fault.check == MODEL_PATH for fault in one.faults) for one in named or sharing):
            for one in sharing:
                one.faults = [fault for fault in one.faults if fault.check != MODEL_PATH]
