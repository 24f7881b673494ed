"""The samples of what a supervisor knows without asking anything."""

from __future__ import annotations

from datetime import datetime
from typing import Iterator, NamedTuple, Sequence

from ...contract import metrics
from ...contract.launch import Launch
from ...contract.metrics import Metric
from ...contract.status import GroupStatus, Settings, Status
from .text import Sample


class State(NamedTuple):
    """One turn of the supervisor's loop."""

    launch: Launch
    settings: Settings
    status: Status
    holds: Sequence[str] = ()
    changing: bool = False
    """The host has switched to a change that has no verdict yet."""


def of_node(state: State) -> Iterator[Sample]:
    launch, node, group = state.launch, state.status.node, state.status.group
    planned = list(state.holds)
    if state.changing or (group and group.trial):
        planned.append("change")
    if group and group.phase == "draining":
        planned.append("drain")
    yield Sample(metrics.INFO, 1, (launch.role, launch.platform, state.status.agent))
    yield Sample(metrics.REVISION, 1, (node.revision or launch.revision,))
    yield from _each_of(metrics.NODE_PHASE, metrics.NODE_PHASES, [node.phase])
    yield from _each_of(metrics.PLANNED, metrics.PLANNED_REASONS, planned)


def of_group(state: State, group: GroupStatus) -> Iterator[Sample]:
    members, failure = [member.name for member in state.launch.members], group.last_error
    yield Sample(metrics.SERVING, group.phase == "serving")
    yield from _each_of(metrics.GROUP_PHASE, metrics.GROUP_PHASES, [group.phase])
    if group.members:
        yield from _each_of(metrics.MEMBER_PRESENT, members, list(group.members))
    yield Sample(metrics.RESTARTS, group.restarts)
    # The record counts a start as failed until it serves.
    unjudged = group.phase in ("starting", "draining") and not group.serving
    yield Sample(metrics.FAILED_STARTS, max(0, group.failed_starts - unjudged))
    yield Sample(metrics.RESTART_BUDGET, state.settings.restart_budget)
    if failure:
        blame = failure.cause or metrics.UNKNOWN, failure.member or members[0]
        yield Sample(metrics.LAST_FAILURE, _seconds(failure.time), blame)
    yield Sample(metrics.ROLLBACKS, group.rollbacks)
    yield Sample(metrics.ROLLED_BACK, bool(group.outcome and group.outcome.back_to))
    yield Sample(metrics.LAST_START, _seconds(group.served_at) if group.served_at else None)
    yield Sample(metrics.START_DURATION, group.start_seconds)


def _each_of(metric: Metric, values: Sequence[str], holding: Sequence[str]) -> Iterator[Sample]:
    return (Sample(metric, value in holding, (value,)) for value in values)


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()
