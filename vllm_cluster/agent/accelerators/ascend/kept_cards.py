"""Containers that keep Ascend cards from ours while they are idle.

An unprivileged container takes all its cards when any program in it first loads the driver's library, as
`npu-smi` does, and keeps them until it ends. `npu-smi` on the host does not show that.
"""

from __future__ import annotations

import re
from typing import Iterator

from ....contract.cards import Card
from ....contract.checks import Host
from ....contract.container import CLUSTER_LABEL
from ....contract.findings import Finding
from ...host.docker import Inspected
from ...host.holders import Holders
from ...host.text import listed
from . import ACCELERATOR, npu_smi


def check(host: Host, own: list[Card], holders: Holders) -> Iterator[Finding]:
    """`own` are this stack's cards. Another stack's container gives its cards back when that stack stops."""
    for container in [] if host.privileged else holders.running:
        if container in holders.friendly or container.labels.get(CLUSTER_LABEL):
            continue
        contested = [card for card in own if _may_keep(container, card.id) and not npu_smi.is_shared(card)]
        if contested:
            name, numbers = container.name, listed([card.id for card in contested])
            yield Finding(
                "cards-kept",
                f"the container {name} runs unprivileged with NPU {numbers}. "
                "Once it has opened a card it keeps it from this stack, even while idle (error -8020). "
                f"Run `docker stop {name}`, add it to container.takeOver, "
                "or choose other cards in hosts[].devices.",
                "warning" if all(_is_ours(card, holders) for card in contested) else "error",
                keys=["container.takeOver", "hosts[].devices"],
            )


def _is_ours(card: Card, holders: Holders) -> bool:
    """Our engine runs on it, so no other container can have taken it."""
    in_use = ACCELERATOR.is_held(card) and not holders.of_card(ACCELERATOR, card)
    return in_use and any(_may_keep(container, card.id) for container in holders.own)


def _may_keep(container: Inspected, card: int) -> bool:
    named = ACCELERATOR.names_card(container, card) or card in _from_runtime(container)
    return named and not container.privileged


def _from_runtime(container: Inspected) -> list[int]:
    """Ascend's Docker runtime passes in the cards that a variable lists, as in `0,2-3`."""
    if container.runtime != ACCELERATOR.runtime:
        return []
    spans = re.findall(r"\b(\d{1,3})(?:-(\d{1,3}))?\b", container.env.get("ASCEND_VISIBLE_DEVICES", ""))
    return [card for first, last in spans for card in range(int(first), int(last or first) + 1)]
