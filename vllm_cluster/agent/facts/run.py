"""The run that failed, as a probe sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable, Optional

from ...contract.cards import Card
from ...contract.diagnosis import Fact
from ...contract.findings import Finding
from ...contract.launch import Launch
from .. import accelerators
from ..host.docker import Inspected


@dataclass(frozen=True)
class Run:
    cluster: str
    launch: Launch
    env: dict[str, str]
    """With the host's values for `<auto>`."""
    container: Inspected | None
    """None once a rollback has removed it."""

    def cards(self) -> list[Card]:
        seen = accelerators.read_cards(self.launch.platform).devices
        return [card for card in seen if card.id in self.launch.cards]


Probe = Callable[[Run], Optional[Fact]]


def lasting(faults: Iterable[str], otherwise: str) -> Fact:
    """For a setting: if it is right now, it was right during the run."""
    found = " ".join(faults)
    return Fact(bool(found), found or otherwise)


def passing(faults: Iterable[str], otherwise: str) -> Fact:
    """For a state that may have mended itself since the run."""
    found = " ".join(faults)
    return Fact(True if found else None, found or otherwise)


def messages(findings: Iterable[Finding]) -> list[str]:
    """What a check found, without its advice."""
    return [found.message.partition(". ")[0].rstrip(".") + "." for found in findings]
