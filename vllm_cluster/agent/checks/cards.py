"""The cards that this stack uses: present, healthy and free."""

from __future__ import annotations

from typing import Iterator

from ...contract.cards import Card
from ...contract.findings import Finding
from ..accelerators.base import Accelerator
from ..host.holders import Holders
from ..host.text import listed


def check(
    accelerator: Accelerator, wanted: list[int], visible: list[Card], holders: Holders
) -> Iterator[Finding]:
    noun, by_id = accelerator.noun, {card.id: card for card in visible}
    absent = [number for number in wanted if number not in by_id]
    if absent:
        yield Finding(
            "cards-present",
            f"{noun} {listed(absent)} is missing: the host has {listed(sorted(by_id))}. "
            "Check the card, or change hosts[].devices or serve.parallel.",
            keys=["hosts[].devices", "serve.parallel"],
        )
    for number, card in sorted(by_id.items()):
        if number in wanted and card.health != "OK":
            yield Finding(
                "cards-healthy",
                f"{noun} {number} reports health {card.health}. "
                f"See `{accelerator.health_command(card)}`, then reset or replace it.",
                "error" if card.broken else "warning",
            )
    held = {card.id: holders.of_card(accelerator, card) for card in visible}
    free = sorted(card.id for card in visible if not held[card.id] and not card.broken)
    busy = [number for number in wanted if held.get(number)]
    if busy:
        who = "; ".join(f"{noun} {number} is held by {held[number]}" for number in busy)
        yield Finding(
            "cards-free",
            f"{who}. Free: {listed(free) or 'none'}. "
            "Stop it, choose other cards in hosts[].devices, or name its container in container.takeOver.",
            keys=["hosts[].devices", "container.takeOver"],
        )
