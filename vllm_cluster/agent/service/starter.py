"""A small container that starts the engine's once its devices and mounts are there.

Docker tries a container once in a boot, and gives up for good if one of those is still missing.
"""

from __future__ import annotations

import pkgutil

from ...contract.container import FOLDER_LABEL
from ..host import docker
from ..host.docker import Inspected
from ..host.folder import Folder

LABEL = "vllm-cluster.starter"
_SOCKET = "/var/run/docker.sock"


def converge(folder: Folder, container: Inspected, starters: list[Inspected], wanted: bool) -> None:
    if not wanted:
        docker.remove(starters)
    elif not is_watched(container, starters):
        _start(folder, container)


def cover(folder: Folder, container: Inspected, starters: list[Inspected]) -> None:
    """A released starter knows only one name, and would miss a container that was set aside."""
    if not any(one.running and _source() in one.arguments for one in starters):
        _start(folder, container)


def is_watched(container: Inspected, starters: list[Inspected]) -> bool:
    wanted = (container.image_id, container.planned_name, True)
    return [(one.image_id, one.arguments[-1], one.running) for one in starters] == [wanted]


def remove(folder: Folder) -> None:
    docker.remove(of_cluster(folder))


def of_cluster(folder: Folder) -> list[Inspected]:
    return among(folder, docker.containers(LABEL))


def among(folder: Folder, found: list[Inspected]) -> list[Inspected]:
    return [one for one in found if LABEL in one.labels and folder.is_at(one.labels[LABEL])]


def _start(folder: Folder, container: Inspected) -> None:
    name, everyone = container.planned_name, docker.containers(LABEL)
    own = among(folder, everyone)
    # Another folder's starter has this name if the cluster has moved here from there.
    docker.remove([one for one in everyone if one in own or one.arguments[-1] == name])
    program, *shell = container.entrypoint
    options = ["--name", f"{name}-starter", "--label", f"{LABEL}={folder.path}", "--restart", "always"]
    options += ["--network", "none", "--user", "0", "--cap-drop", "ALL", "--no-healthcheck"]
    options += ["--env", "NVIDIA_VISIBLE_DEVICES=void", "--volume", f"{_SOCKET}:{_SOCKET}"]
    label = f"{FOLDER_LABEL}={container.labels[FOLDER_LABEL]}"
    command = [*shell, "python3", "-IS", "-c", _source(), label, name]
    docker.docker("run", "--detach", *options, "--entrypoint", program, container.image_id, *command)


def _source() -> str:
    return (pkgutil.get_data(__package__ or "", "starter_loop.py") or b"").decode()
