"""What a host says about the possible causes of a failure."""

from __future__ import annotations

from dataclasses import field

from .frozen import frozen


@frozen
class Fact:
    holds: bool | None
    """None if what was seen decides nothing, as when a fault may have passed since."""
    seen: str
    value: str | None = None
    """For a fact that holds when the hosts' values differ."""


@frozen
class HostFacts:
    facts: dict[str, Fact] = field(default_factory=dict)
    """By name. One that could not be read is left out."""
    kernel_log: str = ""
    """What the kernel said of the run's cards and processes, stamped like the engine's log."""
