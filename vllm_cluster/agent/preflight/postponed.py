"""Keeps the question to the image's vLLM until after a first start, which has no service to protect."""

from __future__ import annotations

from ...contract.preflight import POSTPONED, Postponed
from ..host import docker
from ..host.folder import Folder
from ..service import control


def has_no_service(folder: Folder) -> bool:
    """The containers tell of a service in another folder, or of one whose Pulumi state was lost."""
    return not control.staged(folder) and not docker.cluster_containers(folder.path.name)


def keep(folder: Folder, question: Postponed | None) -> None:
    if question:
        folder.save(POSTPONED, question, mode=0o600)
    else:
        folder.remove(POSTPONED.name)


def read(folder: Folder) -> Postponed | None:
    return folder.load(POSTPONED)
