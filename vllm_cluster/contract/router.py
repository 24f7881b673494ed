"""The routers, and what they know of each group."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from .codec import unless_used
from .target import Target


@dataclass(frozen=True)
class Route:
    """How a router reaches one group."""

    group: str
    models: list[str]
    """The model's name, and then those of its adapters."""
    address: str
    port: int
    tls: bool = unless_used(False)
    role: str | None = unless_used(None)
    image: str | None = unless_used(None)
    """With a role: only groups of one image are paired."""
    cache_format: str | None = unless_used(None)
    """With a role: a digest of what else they must share."""


@dataclass(frozen=True)
class Replica:
    """A group that answers for the same model as the one that is about to stop."""

    group: str
    head: Target


@dataclass(frozen=True)
class Stop:
    """What a step must know to stop one group without failing a request."""

    group: str
    head: Target
    replicas: list[Replica]
    drain: int
    """The seconds that running requests get."""
    patience: int
    """The seconds for which it waits for a replica that is starting."""


@dataclass(frozen=True)
class Rolling:
    """A step's part in a rolling update."""

    routers: list[Target]
    stops: list[Stop]
    optional: Sequence[str] = unless_used(())
    """The routers whose hosts may be down."""
