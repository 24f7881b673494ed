"""What a benchmark reports."""

from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float | None
    """None when it could not be measured. `method` then says why."""
    baseline: float | None
    target: str
    met: bool | None
    """None when there is no target, or no value."""
    unit: str
    method: str


def medians(ways: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The ways take turns, so that a busy spell of the machine slows them all."""
    runs = [{name: way() for name, way in ways.items()} for _ in range(rounds)]
    return {name: median(run[name] for run in runs) for name in ways}


def at_most(name: str, value: float, limit: float, unit: str, method: str) -> Figure:
    return Figure(name, round(value, 2), None, f"at most {limit:g} {unit}", value <= limit, unit, method)


def ratio(name: str, seconds: float, baseline: float, factor: float, method: str) -> Figure:
    target = f"at most {factor:g} times the baseline"
    return Figure(
        name, round(seconds, 2), round(baseline, 2), target, seconds <= factor * baseline, "s", method
    )


def margin(name: str, seconds: float, baseline: float, extra: float, method: str) -> Figure:
    target = f"at most {extra:g} s over the baseline"
    return Figure(
        name, round(seconds, 2), round(baseline, 2), target, seconds <= baseline + extra, "s", method
    )
