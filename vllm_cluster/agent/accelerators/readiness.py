"""The supervisor's look at its cards, from inside the container, before each start of the engine."""

from __future__ import annotations

import os
from typing import Sequence

from ...contract.cards import Card
from ..host.folder import Folder
from ..host.text import listed
from ..report import Refusal, progress
from . import get
from .base import Accelerator


def prepare(
    folder: Folder,
    platform: str,
    cards: list[int],
    tls: bool | None,
    spans_hosts: bool,
    waived: Sequence[str] = (),
) -> str | None:
    """Why the engine cannot start, or None.

    Only a positive reading blocks a start. Some hosts' tools fail in an unprivileged container while the
    engine works, so a tool that gives no usable answer is logged and the engine gets its chance.
    """
    accelerator = get(platform)
    reason = _unfit_cards(accelerator, cards, waived) if accelerator.has_cards else None
    return reason or (accelerator.prepare_fabric(folder, cards, tls, waived) if spans_hosts else None)


def _unfit_cards(accelerator: Accelerator, cards: list[int], waived: Sequence[str]) -> str | None:
    noun, file = accelerator.noun, accelerator.device_file
    absent = [card for card in cards if file and not os.path.exists(file.format(card))]
    if absent and "cards-present" not in waived:
        return f"{noun} {listed(absent)} has no device file. Check that the driver has loaded."
    try:
        visible = accelerator.read().devices
    except Refusal as refusal:
        reason = accelerator.why_silent(str(refusal), cards, waived)
        if not reason:
            progress(f"the cards could not be checked: {refusal}")
        return reason
    own = own_devices(visible, cards)
    if len(own) < len(cards) and "cards-present" not in waived:
        return f"only {len(own)} of {noun} {listed(cards)} can be seen. Check the host's cards."
    for card, device in own.items():
        if accelerator.blocks_start(device) and "cards-healthy" not in waived:
            return f"{noun} {card} reports health {device.health}. Reset or replace it."
        if accelerator.is_held(device) and "cards-free" not in waived:
            return f"{noun} {card} is still held by another process. `vllm-cluster check` names it."
    return None


def own_devices(visible: list[Card], cards: list[int]) -> dict[int, Card]:
    """By the host's numbers. A privileged container sees all cards; another may see its own renumbered."""
    by_id = {device.id: device for device in visible}
    if len(visible) == len(cards):
        return {card: by_id[number] for card, number in zip(sorted(cards), sorted(by_id))}
    return {card: by_id[card] for card in cards if card in by_id}
