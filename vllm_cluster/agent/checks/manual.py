"""Containers that were started by hand, and may get in the stack's way."""

from __future__ import annotations

from typing import Iterator

from ...contract.checks import Host
from ...contract.container import CLUSTER_LABEL
from ...contract.findings import Finding
from ..accelerators.base import Accelerator
from ..host.holders import Holders
from ..service import takeover


def check(host: Host, accelerator: Accelerator, holders: Holders) -> Iterator[Finding]:
    """Those that cannot be taken over, and those that hold nothing now but may take the cards later."""
    for obstacle in takeover.obstacles(holders.containers, host.take_over):
        yield Finding("take-over", obstacle)
    for container in holders.containers:
        if container.labels.get(CLUSTER_LABEL) or container.name in host.take_over:
            continue
        if not takeover.is_live(container):
            continue
        on_our_cards = any(accelerator.names_card(container, card) for card in host.cards)
        on_any_cards = any(accelerator.names_card(container, card) for card in range(16))
        if on_our_cards or (container.image == host.container.image and not on_any_cards):
            when = "runs" if container.running else "starts at boot"
            yield Finding(
                "manual-container",
                f"the container {container.name} {when} with this stack's "
                f"{'cards' if on_our_cards else 'image'}, and may get in its way. "
                "Stop it and turn off its restart policy, or add it to container.takeOver.",
                "warning",
                keys=["container.takeOver"],
            )
