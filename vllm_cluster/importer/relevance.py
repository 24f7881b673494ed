"""Keeps the notes that bear on the chosen launch, and says which variables came from afar."""

from .found import Command, Found
from .launches import Launch
from .notes import Notes, Place


def keep_notes_of(launch: Launch, found: Found, notes: Notes) -> None:
    own = [command for server in launch.servers for command in server.commands]
    elsewhere = _places([command for command in found.serves if command not in own])
    for block in found.blocks:
        if not block.hardware.fits(launch.hardware):
            elsewhere |= {Place(block.place.file, block.place.line + at) for at in range(len(block.lines))}
    notes.forget((elsewhere - _places(own)).__contains__)
    _note_setups(own, launch, found, notes)
    head, env = own[0], launch.servers[0].nodes[0].env
    for before in found.serves[: found.serves.index(head)][-1:] if not env else ():
        if before.env and head.block.is_under(before.block.titles) and not before.container:
            text = (
                f"{', '.join(before.env)}: set for the launch before this one. Add what it needs to serve.env"
            )
            notes.add("check", text)


def _places(commands: list[Command]) -> set[Place]:
    lines = {Place(command.place.file, line) for command in commands for line in command.lines}
    return lines | {command.place for command in commands}


def _note_setups(own: list[Command], launch: Launch, found: Found, notes: Notes) -> None:
    env = {name for server in launch.servers for node in server.nodes for name in node.env}
    for setup in found.setups:
        names = [name for name in setup.exported if name not in found.used_variables]
        users = [command for command in own if setup in command.setups]
        if users and (taken := [name for name in names if name in env]):
            if setup.block.language is not None and setup.block.titles != users[0].block.titles:
                text = f"the page sets {', '.join(taken)} in an earlier section, which the stack follows"
                notes.add("check", text, setup.block.place)
        elif (lost := [name for name in names if name not in env]) and not setup.is_consumed:
            is_for_others = any(setup in command.setups for command in found.serves)
            if setup.block.hardware.fits(launch.hardware) and not is_for_others:
                text = f"{', '.join(lost)}: set apart from this launch. Add what it needs to serve.env"
                notes.add("left out", text, setup.block.place)
