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
