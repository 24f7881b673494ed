"""Which of a page's variables reach a command. Those of another launch never do."""

from .found import Command, Found, Setup
from .hardware import Hardware, shown_by
from .outline import Block


def setups_for(block: Block, label: Hardware, found: Found, wanted: Hardware) -> tuple[Setup, ...]:
    """Of those read so far, in their order."""
    hardware = wanted.refined(label)
    earlier = [command for command in found.serves if not command.is_fragment]
    kept: list[Setup] = []
    for setup in found.setups:
        if setup.is_consumed or not _reaches(setup, block, earlier) or not _suits(setup, block, hardware):
            continue
        # New variables after a launch begin the next alternative.
        kept = [
            old
            for old in kept
            if old.block.titles != setup.block.titles or old.serves_before == setup.serves_before
        ]
        if all(old.block.hardware.fits(setup.block.hardware) for old in kept):
            kept.append(setup)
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
    if (shown := shown_by(str(setup.exported))).is_foreign and setup.block.titles != block.titles:
        own = shown
    if own.is_foreign or own.platform == "cpu":
        return not own.platforms.isdisjoint(hardware.platforms)
    # Variables for some cards are no default for a launch that names none.
    is_general = not own.families or (setup.block.titles == block.titles and not setup.block.lead)
    return own.fits(hardware) and (is_general or bool(hardware.families))
