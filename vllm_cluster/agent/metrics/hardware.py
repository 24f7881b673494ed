"""The samples of a node's cards, links and disks."""

from __future__ import annotations

import shutil
from typing import Iterator, Sequence

from ...contract import metrics
from ...contract.launch import Launch
from ...contract.status import resolved_of
from .. import accelerators
from ..accelerators.readiness import own_devices
from ..host import network
from ..host.folder import Folder
from .text import Sample

_MIB = 1024 * 1024


def cards(launch: Launch) -> Iterator[Sample]:
    visible, temperatures = accelerators.get(launch.platform).read_with_temperatures()
    own = own_devices(visible, launch.cards)
    yield Sample(metrics.CARDS_READABLE, 1)
    for number in launch.cards:
        card = own.get(number)
        name, health = (card.name, card.health) if card else ("", "missing")
        yield Sample(metrics.CARD_HEALTHY, bool(card and not card.broken), (number,))
        yield Sample(metrics.CARD_INFO, 1, (number, name, health))
        if card:
            yield Sample(metrics.CARD_TEMPERATURE, temperatures.get(card.id), (number,))
        if card and card.total_mib:
            yield Sample(metrics.CARD_MEMORY_USED, card.used_mib * _MIB, (number,))
            yield Sample(metrics.CARD_MEMORY_SIZE, card.total_mib * _MIB, (number,))


def nic(launch: Launch) -> Iterator[Sample]:
    name = network.interfaces().get(launch.address)
    return _of_links([network.link_of(name)] if name else [])


def card_links(folder: Folder, launch: Launch, waived: Sequence[str]) -> Iterator[Sample]:
    env = {**launch.env, **(folder.load(resolved_of(launch.revision)) or {})}
    return _of_links(accelerators.get(launch.platform).links(launch.cards, env, waived))


def disk(name: str, path: str) -> Iterator[Sample]:
    usage = shutil.disk_usage(path)
    yield Sample(metrics.DISK_FREE, usage.free, (name,))
    yield Sample(metrics.DISK_SIZE, usage.total, (name,))


def _of_links(links: list[network.Link]) -> Iterator[Sample]:
    for link in links:
        yield Sample(metrics.LINK_UP, link.up, (link.name,))
        yield Sample(metrics.LINK_RATE, link.gbit * 1e9 / 8 if link.up and link.gbit else None, (link.name,))
