"""The review of a stack with groups or a router."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..plan import Plan, StackPlan
from ..plan.build import DEFAULT_NAME
from ..plan.requests.driver import may_install
from ..plan.turns import turns
from . import pairs, text
from .deployed import Deployed, Routers, Running, routers_of
from .docker import docker_acts
from .edits import Edits, edits_of, of_keys
from .effect import Effect, Service, effect_of
from .monitoring import Monitored, monitoring_causes
from .outages import outages
from .words import block, listed


@dataclass(frozen=True)
class StackRunning:
    groups: Mapping[str, Running]
    """Of the stack file's groups."""
    dropped: Mapping[str, Deployed | None] = field(default_factory=dict)
    """The groups that only the state has."""
    routers: Routers | None = None
    router_drift: Sequence[str] = ()
    monitoring: Monitored | None = None
    monitoring_drift: Sequence[str] = ()
    docker: Mapping[str, str | None] = field(default_factory=dict)
    """What `up` does about Docker, by host."""

    def new_driver(self, stack: StackPlan) -> set[str]:
        """The hosts whose driver `up` may change. Of one that was not looked at, nothing is known."""
        return {
            node.name
            for plan in filter(may_install, stack.active)
            for node in plan.nodes
            if (seen := self.groups[plan.group].hosts.get(node.name)) is None or seen.drift.get("driver")
        }

    def turns(self, stack: StackPlan) -> list[list[Plan]]:
        serving = {group for group, running in self.groups.items() if running.serves}
        return turns(stack.active, serving, self.new_driver(stack))


@dataclass(frozen=True)
class GroupChange:
    plan: Plan
    running: Running
    wanted: Deployed
    drift: Sequence[str] = ()
    unknown: Sequence[str] = ()

    @cached_property
    def edits(self) -> Edits:
        before = self.running.deployed
        return (
            edits_of(before, self.wanted, self.plan, self.unknown) if before and not self.plan.paused else {}
        )

    @cached_property
    def effect(self) -> Effect:
        return effect_of(self.running, self.wanted, self.plan, self.edits)

    @property
    def was_paused(self) -> bool:
        return bool(self.running.deployed and self.running.deployed.paused)

    @property
    def is_paused_now(self) -> bool:
        return self.plan.paused and bool(self.running.deployed) and not self.was_paused

    @property
    def may_start(self) -> bool:
        return not self.plan.paused and (self.effect.starts or self.effect.may_start)

    @property
    def may_stop(self) -> bool:
        """Its engine serves, and will not all through the change."""
        return self.may_start and self.effect.service is Service.SERVING and not self.effect.beside


def review_stack(
    stack: StackPlan, running: StackRunning, changes: Sequence[GroupChange], name: str = DEFAULT_NAME
) -> str | None:
    """None if nothing changes."""
    first = changes[0]
    others = list(monitoring_causes(stack, running.monitoring, running.monitoring_drift))
    others += docker_acts(running.docker)
    if stack.is_plain and not (running.dropped or running.routers or first.was_paused):
        return text.review(first.running, first.wanted, first.plan, first.drift, first.unknown, name, others)
    if not (causes := [*_causes(stack, running, changes), *others]):
        return None
    if any(change.unknown and change.running.deployed for change in changes):
        causes.append(text.ASSUMPTION)
    active = {change.plan.group: change for change in changes if not change.plan.paused}
    if refused := [
        host for change in active.values() if change.effect.refused for host in change.effect.drivers
    ]:
        return block(name, [*causes, *text.refusal(list(dict.fromkeys(refused)))])
    order = [[active[plan.group] for plan in turn] for turn in running.turns(stack)]
    downtime = "; ".join(outages(stack, running, order, changes)) or "none"
    outcome = [*_order(stack, running, order), *_acts(running, order, changes), *pairs.acts(stack, changes)]
    return block(name, [*causes, *outcome, f"Downtime: {downtime}.", *_failures(order)])


def _causes(stack: StackPlan, running: StackRunning, changes: Sequence[GroupChange]) -> Iterator[str]:
    known = [change for change in changes if change.running.deployed and not change.plan.paused]
    by_edit: dict[str, list[str]] = {}
    for change in known:
        for key, edit in change.edits.items():
            by_edit.setdefault(f"{key}: {edit}", []).append(change.plan.group)
    for edit, groups in by_edit.items():
        yield edit if len(groups) == len(known) else f"{edit} (in {listed(groups)})"
    for change in changes:
        group, plan = change.plan.group, change.plan
        if change.is_paused_now or (change.was_paused and not plan.paused):
            yield f"groups.{group}.paused: {'false -> true' if plan.paused else 'true -> false'}"
        elif not plan.paused:
            new = text.first_deployment(change.running, change.effect, plan)
            others = (
                []
                if change.edits or change.drift
                else text.other_cause(change.running, change.wanted, change.effect)
            )
            yield from (f"{group}: {cause}" for cause in list(new) or others)
        yield from (f"Drift: {group}: {found}" for found in change.drift)
    yield from (f"groups.{group}: removed" for group in running.dropped)
    yield from _router_causes(stack, running)


def _router_causes(stack: StackPlan, running: StackRunning) -> Iterator[str]:
    before, wanted = running.routers, routers_of(stack)
    if before and wanted:
        edits = [f"{key}: {edit}" for key, edit in of_keys(before.keys, wanted.keys)]
        yield from edits
        is_explained = edits or before.routes != wanted.routes
        yield from (f"Drift: router: {found}" for found in ([] if is_explained else running.router_drift))
    elif wanted:
        yield f"router: new on {listed([place.name for place in stack.routers])}, at {stack.url}"
    elif before:
        yield "router: removed"


def _order(stack: StackPlan, running: StackRunning, order: Sequence[Sequence[GroupChange]]) -> Iterator[str]:
    names = [[change.plan.group for change in turn if change.may_start] for turn in order]
    steps = [listed(turn) + (" together" if turn[1:] else "") for turn in names if turn]
    stops = any(change.may_stop for turn in order for change in turn)
    if steps[1:] or (steps and stops):
        how = " Each is drained at the routers, changed, probed and put back."
        yield f"Order: {', then '.join(steps)}.{how if stops and stack.routers and running.routers else ''}"


def _acts(
    running: StackRunning, order: Sequence[Sequence[GroupChange]], changes: Sequence[GroupChange]
) -> Iterator[str]:
    acting = [change for turn in order for change in turn if change.may_start or change.effect.leaving]
    for change in acting:
        yield from (f"{change.plan.group}: {act}" for act in text.acts(change.effect, change.plan))
    if not acting:
        yield "Restarts nothing."
    for change in changes:
        if change.is_paused_now or (change.plan.paused and change.drift):
            yield f"{change.plan.group}: Drains and stops it last, and frees its cards."
    yield from (f"{group}: Drains and stops it last, and cleans its hosts." for group in running.dropped)


def _failures(order: Sequence[Sequence[GroupChange]]) -> Iterator[str]:
    by_result: dict[str, list[str]] = {}
    for change in (change for turn in order for change in turn if change.may_start):
        result = text.failure(change.running, change.effect, change.plan, change.edits)
        by_result.setdefault(result.replace("the service", "the group"), []).append(change.plan.group)
    later = (
        " The groups after it are not touched."
        if sum(any(c.may_start for c in turn) for turn in order) > 1
        else ""
    )
    if not by_result:
        yield "If it fails: the service goes on as it is."
    for result, groups in by_result.items():
        whose = f"for {listed(groups)}, " if len(by_result) > 1 else ""
        subject = "the failed group " if result.startswith("rolls") else ""
        yield f"If it fails: {whose}{subject}{result}{later}"
