"""The review's lines about monitoring."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..contract.monitoring import GRAFANA
from ..plan import StackPlan
from .edits import of_keys
from .keys import flattened


@dataclass(frozen=True)
class Monitored:
    """Monitoring's own record in the state."""

    keys: dict[str, Any]


def monitored_of(stack: StackPlan) -> Monitored | None:
    spec, place = stack.spec.monitoring, stack.monitoring
    if not (spec and place):
        return None
    keys = dict(flattened("monitoring", spec.model_dump(by_alias=True, exclude_none=True)))
    return Monitored(
        keys | {"monitoring.host.address": place.host.address, "monitoring.folder": place.folder}
    )


def monitoring_causes(stack: StackPlan, before: Monitored | None, drift: Sequence[str]) -> Iterator[str]:
    wanted = monitored_of(stack)
    if before and wanted:
        edits = dict(of_keys(before.keys, wanted.keys))
        moves = [edits.pop(key, None) for key in ("monitoring.host.address", "monitoring.folder")]
        yield from (f"{key}: {edit}" for key, edit in edits.items())
        if any(moves):
            yield "monitoring: moves, and starts with no history."
        elif not edits:
            yield from (f"Drift: monitoring: {found}" for found in drift)
    elif wanted:
        yield f"monitoring: new on {wanted.keys['monitoring.host']}, at {stack.monitoring_url(GRAFANA)}"
    elif before:
        yield f"monitoring: removed from {before.keys['monitoring.host']}, with its history."
