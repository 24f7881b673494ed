"""Lets a checked host into the cluster: its claim, the agent and the group's token."""

from __future__ import annotations

import base64

from ...contract import files
from ...contract.service import Claim
from ..host.folder import Folder
from . import claims, control


def token(folder: Folder) -> str | None:
    return folder.read_text(files.TOKEN)


def admit(folder: Folder, claim: Claim, agent: str, zipapp: str, token: str) -> None:
    with folder.lock():
        if not control.stopped(folder):
            claims.reserve(folder, claim)
        if folder.read_text(files.TOKEN) != token:
            folder.write_bytes(files.TOKEN, token.encode(), mode=0o600)
        folder.adopt_private_files()
        for home in (folder.private, folder):
            install(home, agent, base64.b64decode(zipapp))
        remove_other_agents(folder.private, agent)


def install(home: Folder, agent: str, zipapp: bytes) -> None:
    if agent not in home.names(files.AGENTS):
        home.write_bytes(f"{files.AGENTS}/{agent}", zipapp)
    home.link(files.AGENT, f"{files.AGENTS}/{agent}")


def remove_other_agents(home: Folder, agent: str) -> None:
    for earlier in set(home.names(files.AGENTS)) - {agent}:
        home.remove(f"{files.AGENTS}/{earlier}")
