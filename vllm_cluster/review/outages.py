"""What the clients of a stack with groups will notice of a change. With nothing here, they notice nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..plan import StackPlan
from . import text
from .deployed import routers_of
from .effect import Service
from .words import listed

if TYPE_CHECKING:
    from .stack import GroupChange, StackRunning

    Order = Sequence[Sequence[GroupChange]]


def outages(
    stack: StackPlan, running: StackRunning, order: Order, changes: Sequence[GroupChange]
) -> Iterator[str]:
    is_routed = bool(stack.routers and running.routers)
    yield from _of_restarts(stack, order) if is_routed else _without_router(order)
    yield from _of_lost_models(stack, running, changes, is_routed)
    yield from _of_routers(stack, running, order)


def _without_router(order: Order) -> Iterator[str]:
    for change in (change for turn in order for change in turn):
        is_down = change.may_start and change.effect.service is Service.DOWN
        if change.may_stop or is_down or (change.effect.beside and change.running.serves):
            yield f"for {change.plan.group}, {text.downtime(change.running, change.effect, change.plan)}"


def _of_restarts(stack: StackPlan, order: Order) -> Iterator[str]:
    """It follows the turns, and keeps track of the names that each group answers to."""
    changes = [change for turn in order for change in turn]
    answers = {change.plan.group: _served(change) for change in changes}
    for change in changes:
        old = change.running.deployed.names if change.running.deployed else []
        down = [name for name in old if name in stack.models and not any(name in s for s in answers.values())]
        if down and change.may_start and change.effect.service is Service.DOWN:
            yield f"{listed(down)} is down now, until {change.plan.group} has started"
    for turn in order:
        stopping = [change for change in turn if change.may_stop]
        left = {
            group: names for group, names in answers.items() if all(group != c.plan.group for c in stopping)
        }
        for change in stopping:
            lost = [name for name in answers[change.plan.group] if not any(name in s for s in left.values())]
            if lost := [name for name in lost if name in stack.models]:
                outage = text.downtime(change.running, change.effect, change.plan)
                yield f"for {listed(lost)}, which only {change.plan.group} serves then, {outage}"
        answers |= {c.plan.group: _answering(c, c.wanted.names) for c in turn if c.may_start}


def _served(change: GroupChange) -> list[str]:
    deployed = change.running.deployed
    return _answering(change, deployed.names) if deployed and change.running.serves else []


def _answering(change: GroupChange, names: list[str]) -> list[str]:
    """A prefill group answers nothing by itself, whereas a decode group does."""
    return [] if change.plan.role == "prefill" else names


def _of_lost_models(
    stack: StackPlan, running: StackRunning, changes: Sequence[GroupChange], is_routed: bool
) -> Iterator[str]:
    before = [*(change.running.deployed for change in changes), *running.dropped.values()]
    served = dict.fromkeys(name for one in before if one and not one.paused for name in one.names)
    answered = {name for plan in stack.active if plan.role != "prefill" for name in plan.spec.model.names}
    if lost := [name for name in served if name not in answered]:
        yield f"{listed(lost)} will no longer be served"
    gone = [*(change.plan.group for change in changes if change.is_paused_now), *running.dropped]
    if gone and not is_routed:
        yield f"the URL of {listed(gone)} stops answering"


def _of_routers(stack: StackPlan, running: StackRunning, order: Order) -> Iterator[str]:
    before, wanted = running.routers, routers_of(stack)
    if before is None:
        return
    if wanted is None or wanted.url != before.url:
        yield f"clients of {before.url} must then use {stack.url}"
    if wanted is None:
        return
    if gone := [host for host in before.keys["router.hosts"] if host not in wanted.keys["router.hosts"]]:
        yield f"the router on {listed(gone)} stops, which its own clients notice"
    effects = [change.effect for turn in order for change in turn]
    changed = {host for effect in effects for host in (*effect.drivers, *effect.unseen_drivers)}
    rebooted = [place.name for place in stack.routers if place.name in changed]
    if rebooted and "reboot" in stack.spec.driver.allow:
        moves = stack.spec.router and stack.spec.router.address and stack.routers[1:]
        then = (
            "and router.address takes seconds to move" if moves else "and it answers nothing until it is back"
        )
        yield f"the reboot of {listed(rebooted)} cuts the streams of the router there, {then}"
