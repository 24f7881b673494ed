"""What a benchmark reports."""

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
