"""The cluster's containers on this host: whether the wanted one is sound, and removing those that are not."""

from __future__ import annotations

import os
from typing import Any

from . import docker, files
from .folder import Folder
from .shell import run

# Above the longest drain. The supervisor exits by itself as soon as its engine has stopped.
STOP_SECONDS = 660


def fault(folder: Folder, container: dict[str, Any] | None, image: str) -> str | None:
    """Why the container must be made again, although its config has not changed."""
    if container is None:
        return "the container is not on the host"
    if folder.read(files.CONTAINER, {}).get("id") != container["Id"]:
        return "the container was never staged"
    if not container["State"]["Running"]:
        return f"the container is {container['State']['Status']}"
    if docker.image_id(image) not in (None, container["Image"]):
        return f"{image} now names another image"
    return None


def make_way(folder: str, name: str, digest: str, image: str, unknown_to_state: bool) -> None:
    """Remove what would block the container that Pulumi is about to create. A sound one stays."""
    own = Folder(folder)
    with own.lock():
        found = {docker.name_of(container): container for container in docker.cluster_containers(own.path.name)}
        wanted = found.get(name)
        current = wanted is not None and docker.label_of(wanted, docker.DIGEST_LABEL) == digest
        if current and not unknown_to_state and fault(own, wanted, image) is None:
            del found[name]
        else:
            own.remove(files.CONTAINER)
        _remove(list(found.values()))


def clean(folder: Folder) -> None:
    with folder.lock():
        _remove(docker.cluster_containers(folder.path.name))
        if os.geteuid() != 0:
            _take_back_files(folder)


def _remove(containers: list[dict[str, Any]]) -> None:
    ids = [container["Id"] for container in containers]
    if ids:
        docker.docker("stop", "-t", str(STOP_SECONDS), *ids, timeout=STOP_SECONDS + 30)
        docker.docker("rm", "--force", "--volumes", *ids, timeout=300)


def _take_back_files(folder: Folder) -> None:
    """A container that was killed leaves root's files in the cache, and only a container can hand them over."""
    strangers = run(["find", str(folder.path), "!", "-uid", str(os.geteuid()), "-print", "-quit"]).stdout
    image = folder.read(files.STAGED, {}).get("image")
    if strangers and image:
        options = ["--rm", "--user", "0", "--network", "none", "--volume", f"{folder.path}:/folder"]
        owner = f"{os.geteuid()}:{os.getegid()}"
        docker.docker("run", *options, "--entrypoint", "chown", image, "-hR", owner, "/folder", timeout=600)
