"""A small container that starts the engine's once its devices and mounts are there.

Docker tries a container once in a boot, and gives up for good if one of those is still missing.
"""

from __future__ import annotations

import pkgutil
from typing import Any

from . import docker
from .folder import Folder

LABEL = "vllm-cluster.starter"
_SOCKET = "/var/run/docker.sock"


def converge(folder: Folder, container: dict[str, Any], wanted: bool) -> None:
    if wanted and watches(folder, container):
        return
    remove(folder)
    if wanted:
        name, (program, *shell) = docker.name_of(container), container["Config"]["Entrypoint"]
        source = (pkgutil.get_data(__package__ or "", "starter_loop.py") or b"").decode()
        options = ["--name", f"{name}-starter", "--label", f"{LABEL}={folder.path}", "--restart", "always"]
        options += ["--network", "none", "--user", "0", "--cap-drop", "ALL", "--no-healthcheck"]
        options += ["--env", "NVIDIA_VISIBLE_DEVICES=void", "--volume", f"{_SOCKET}:{_SOCKET}"]
        # The name is free unless the cluster has moved here from another folder.
        docker.remove([one for one in docker.containers(LABEL) if one["Args"][-1] == name])
        command = [*shell, "python3", "-IS", "-c", source, name]
        docker.docker("run", "--detach", *options, "--entrypoint", program, container["Image"], *command)


def watches(folder: Folder, container: dict[str, Any]) -> bool:
    wanted = (container["Image"], docker.name_of(container), True)
    found = _of(folder)
    return [(one["Image"], one["Args"][-1], one["State"]["Running"]) for one in found] == [wanted]


def remove(folder: Folder) -> None:
    docker.remove(_of(folder))


def _of(folder: Folder) -> list[dict[str, Any]]:
    return [one for one in docker.containers(LABEL) if folder.is_at(docker.label_of(one, LABEL))]
