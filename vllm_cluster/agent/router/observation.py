"""What has drifted of this host's router. Read-only."""

from __future__ import annotations

from dataclasses import replace

from ...contract import files
from ...contract.router import APPLIED, KEEPALIVED_CONFIG, SeenContainer, SeenRouter, Settings
from ..host import docker, programs
from ..host.folder import Folder
from ..report import Refusal
from . import certificate, containers, drains, keepalived, master, render, smg
from .converge import is_on_disk


def observe(folder: Folder, owner: str, last: Settings | None) -> SeenRouter:
    """`last` is what the last `up` gave it, so that the user's own edit is no drift."""
    has_folder = (folder.path / files.OWNERS / owner).exists()
    try:
        fault = _config_fault(folder, last) if last else None
    except (Refusal, OSError) as error:
        fault = str(error)
    try:
        found = [SeenContainer(one.id, one.name, _fault(folder, one)) for one in containers.every(folder)]
    except Refusal as refusal:
        return SeenRouter(has_folder, [], fault, str(refusal))
    return SeenRouter(has_folder, found, fault)


def _fault(folder: Folder, container: docker.Inspected) -> str | None:
    return programs.image_fault(container) or containers.fault(folder, container)


def _config_fault(folder: Folder, last: Settings) -> str | None:
    applied = folder.load(APPLIED)
    if applied is None:
        return "the router's settings are not on the host"
    if applied.settings != last:
        return "an unfinished `up` left the router other routes or settings"
    if applied != replace(applied, pem=certificate.read_pem(last.tls)):
        return "the router's certificate has been renewed"
    if not is_on_disk(folder, applied):
        return "HAProxy's config is not as it should be"
    if smg.outdated(folder, last):
        return "smg's workers file is not as it should be"
    if folder.read_text(KEEPALIVED_CONFIG) != keepalived.wanted_config(applied):
        return "keepalived's config is not as it should be"
    for one in master.running(folder):
        if one.description() != render.description(render.config(applied)):
            return "HAProxy runs another config"
        if {server.name for server in one.servers() if not server.weight} - set(drains.current(folder)):
            return "a group was left drained"
    return None
