"""A host's cards, in one shape for every platform. `status --json` prints it."""

from __future__ import annotations

from dataclasses import field

from .codec import SnakeCase, unless_used
from .frozen import frozen


@frozen
class Process:
    pid: int
    name: str


@frozen
class Card(SnakeCase):
    id: int
    name: str
    health: str
    total_mib: int
    free_mib: int
    processes: list[Process] = field(default_factory=list)
    unified: bool | None = unless_used(None)
    """NVIDIA: it shares the host's memory."""
    board: int | None = unless_used(None)
    chip: int | None = unless_used(None)
    """Ascend: how npu-smi names it."""

    @property
    def broken(self) -> bool:
        """`Warning` is a minor alarm, with which the card still works."""
        return self.health not in ("OK", "Warning")

    @property
    def used_mib(self) -> int:
        return self.total_mib - self.free_mib


@frozen
class Cards:
    driver: str | None
    devices: list[Card]


@frozen
class Hardware:
    """What a host is held to between runs."""

    platform: str
    cards: list[int]
    spans_hosts: bool = False
    tls: bool | None = None
    driver: str | None = None
    firmware: str | None = None
    waived: list[str] = field(default_factory=list)
    may_install: bool = False


@frozen
class Inventory:
    platform: str
    cards: int
    images: list[str]
    device_mib: int = 0
    """The memory of its smallest card, or its own if it has none."""
    driver: str | None = None
    """The version that runs."""
