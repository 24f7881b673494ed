"""The router's containers on this host."""

from __future__ import annotations

import os

from ...contract.container import FOLDER_LABEL
from ...contract.router import APPLIED, HAPROXY, KEEPALIVED, STOP_SECONDS, parts_of, socket_of
from ...contract.split import SMG
from ..host import docker, programs
from ..host.folder import Folder
from . import smg
from .master import Master


def every(folder: Folder) -> list[docker.Inspected]:
    return docker.containers(f"{FOLDER_LABEL}={folder}")


def of_keepalived(folder: Folder) -> list[docker.Inspected]:
    return [one for one in every(folder) if programs.name_of(one) == KEEPALIVED]


def of_smg(folder: Folder) -> list[docker.Inspected]:
    return [one for one in every(folder) if programs.name_of(one).startswith(SMG)]


def master_of(folder: Folder, name: str) -> Master:
    return Master(folder, os.path.basename(socket_of(parts_of(name)[1])))


def fault(folder: Folder, container: docker.Inspected) -> str | None:
    """What keeps it from doing its work."""
    program, stopped = programs.name_of(container), programs.status_fault(container)
    if stopped:
        return stopped
    if program == HAPROXY and not master_of(folder, container.name).description():
        return "HAProxy does not answer on its socket"
    applied = folder.load(APPLIED)
    for split in applied.settings.splits if applied else ():
        if program == split.program and not smg.is_ready(split):
            return f"smg is not ready on port {split.port}"
    return None


def retire(folder: Folder, found: list[docker.Inspected]) -> None:
    """Softly: HAProxy and smg finish their requests, and keepalived gives the address up."""
    for one in found:
        programs.stop(one, STOP_SECONDS)
        docker.remove([one])
        if programs.name_of(one) == HAPROXY:
            folder.remove(socket_of(parts_of(one.name)[1]))
