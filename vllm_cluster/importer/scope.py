"""Which of a page's variables reach a command. Those of another launch never do."""

import re

from .found import Command, Found, Setup
from .hardware import Hardware
from .outline import Block

_OPTIONAL = re.compile(r"(?i)optional|\bif you\b|\bto debug|可选|如果|如需")


def setups_for(block: Block, label: Hardware, found: Found, wanted: Hardware) -> tuple[Setup, ...]:
    """Of those read so far, in their order."""
    hardware = wanted.refined(label)
    earlier = [command for command in found.serves if not command.is_fragment]
    reaching = [
        setup
        for setup in found.setups
        if not (setup.is_consumed or _OPTIONAL.search(setup.block.lead[-200:]))
        and _suits(setup, block, hardware)
        and _reaches(setup, block, earlier)
    ]
    # New variables after a launch begin the section's next alternative.
    latest = {setup.block.titles: setup.serves_before for setup in reaching}
    kept = []
    for setup in reaching:
        if setup.serves_before == latest[setup.block.titles] and hardware.fits(setup.block.hardware):
            kept.append(setup)
            hardware = hardware.refined(setup.block.hardware)
    return tuple(kept)


def _reaches(setup: Setup, block: Block, earlier: list[Command]) -> bool:
    if block.is_under(setup.block.titles):
        return True
    shared = block.shared_titles(setup.block)
    own = setup.block.titles[len(shared) :]
    tabs = {title.text for title in own if title.is_tab}
    if tabs - {title.text for title in block.titles} and not setup.block.hardware.platforms:
        return False
    # A section of its own is a step before all launches, unless it has one itself or comes after one.
    return not any(
        command.block.is_under((*shared, own[0]))
        or (command.block.is_under(shared) and command.place < setup.block.place)
        for command in earlier
    )


def _suits(setup: Setup, block: Block, hardware: Hardware) -> bool:
    own = setup.block.hardware
    if setup.hardware.is_foreign and setup.block.titles != block.titles:
        own = setup.hardware
    if own.is_foreign or own.platform == "cpu":
        return not own.platforms.isdisjoint(hardware.platforms)
    # Variables for some cards are no default for a launch that names none.
    is_general = not own.families or (setup.block.titles == block.titles and not setup.block.lead)
    return own.fits(hardware) and (is_general or bool(hardware.families))
