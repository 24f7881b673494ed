"""What kind of server this is, for a stack that does not exist yet."""

from __future__ import annotations

from ...contract.cards import Inventory
from .. import accelerators
from . import docker, memory


def read() -> Inventory:
    platform = accelerators.recognise()
    names = docker.docker("images", "--format", "{{.Repository}}:{{.Tag}}").split()
    images = [name for name in names if "<none>" not in name]
    cards = accelerators.read_cards(platform).devices
    device_mib = min(card.total_mib for card in cards) if cards else memory.read()["MemTotal"]
    return Inventory(platform, len(cards), images, device_mib)
