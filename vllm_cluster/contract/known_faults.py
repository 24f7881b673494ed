"""What `preview` and `check` judge ahead of the steps."""

from __future__ import annotations

from dataclasses import field

from . import driver, preflight
from .frozen import frozen


@frozen
class Request:
    platform: str
    revision: str
    hosts: list[preflight.Host]
    model_sources: dict[str, str]
    """The model's path on each host that it may be copied from. Empty if it can be downloaded."""
    from_host: str | None
    drivers: dict[str, driver.Host]
    """By host. Empty without consent to a change."""
    waive: list[str]
    adapter_sources: dict[str, dict[str, str]] = field(default_factory=dict)
    """As `model_sources`, by the name of each adapter that cannot be downloaded."""
    own_paths: list[str] = field(default_factory=list)
    """The hosts that have a modelPath."""
