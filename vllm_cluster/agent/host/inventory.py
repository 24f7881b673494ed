"""What kind of server this is, for a stack that does not exist yet."""

from __future__ import annotations

from ...contract.cards import Inventory
from .. import accelerators
from . import docker, memory
from .shell import which


def read() -> Inventory:
    platform = accelerators.recognise()
    accelerator = accelerators.get(platform)
    names = docker.docker("images", "--format", "{{.Repository}}:{{.Tag}}").split() if which("docker") else []
    images = [name for name in names if "<none>" not in name]
    if not accelerator.has_cards:
        return Inventory(platform, 0, images, memory.read()["MemTotal"])
    if not which(accelerator.tool):
        return Inventory(platform, accelerator.cards_on_bus(), images)
    cards = accelerator.read().devices
    device_mib = min((card.total_mib for card in cards), default=0)
    return Inventory(platform, len(cards), images, device_mib, accelerator.driver().read().driver.running)
