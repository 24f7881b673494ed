"""The cluster's containers on this host: whether the wanted one is sound, and what becomes of the others."""

from __future__ import annotations

import os
from typing import Sequence

from ...contract import files
from ...contract.change import CONTAINER_BEFORE
from ...contract.container import AGENT_MOUNT, CLUSTER_LABEL, DIGEST_LABEL, FOLDER_LABEL
from ...contract.launch import NamedContainer
from ...contract.service import ContainerIdentity
from ...contract.status import CONTAINER, MOUNTS, STAGED, Staged
from ..host import docker, mounts
from ..host.docker import Inspected
from ..host.folder import Folder
from ..host.shell import run
from . import starter, switch

# Above the longest drain. The supervisor exits by itself as soon as its engine has stopped.
STOP_SECONDS = 660


def find(folder: Folder, wanted: NamedContainer) -> tuple[Inspected | None, list[Inspected]]:
    """The newest with the wanted options, also if it was set aside. Otherwise any of that name.

    The cluster's starters come with it.
    """
    found, starters = _with_starters(folder)
    return _best(found, wanted), starters


def _with_starters(folder: Folder) -> tuple[list[Inspected], list[Inspected]]:
    found = docker.with_either_label(CLUSTER_LABEL, starter.LABEL)
    own = [one for one in found if one.labels.get(CLUSTER_LABEL) == folder.path.name]
    return own, starter.among(folder, found)


def by_id(folder: Folder, id: str) -> Inspected | None:
    return next((one for one in docker.cluster_containers(folder.path.name) if one.id == id), None)


def in_use(folder: Folder) -> str | None:
    """Its name of the moment."""
    found = _in_use(folder, docker.cluster_containers(folder.path.name))
    return found.name if found else None


def is_up(container: Inspected) -> bool:
    return container.status in ("running", "restarting")


def stays(folder: Folder, wanted: ContainerIdentity) -> bool:
    """Whether `up` would leave the container alone."""
    found, _ = find(folder, wanted)
    return fault(folder, found, wanted, docker.image_id(wanted.image)) is None


def fault(
    folder: Folder, found: Inspected | None, wanted: ContainerIdentity, image_id: str | None
) -> str | None:
    """Why the container must be made again. `image_id` is what the wanted image's name stands for now."""
    if found is None:
        return "the container is not on the host"
    if found.labels.get(DIGEST_LABEL) != wanted.digest:
        return "the container has other options"
    staged = folder.load(CONTAINER)
    if not staged or staged.id != found.id:
        return "the container is not the one in use"
    if _is_stray(folder, found):
        return "the container is from a state that was lost"
    if not is_up(found):
        return f"the container is {found.status}"
    if image_id not in (None, found.image_id):
        return f"{wanted.image} now names another image"
    replaced = mounts.replaced(found.sources_by_target, folder.load(MOUNTS) or {})
    return f"{replaced} was removed or replaced under the container" if replaced else None


def make_room(folder: Folder, wanted: NamedContainer, faulty: Sequence[str]) -> None:
    """Frees the name if Pulumi is about to create a container. What serves, or may again, is only renamed.

    Pulumi makes again only what the program observed to be `faulty`, which are short ids. A container that
    has gone wrong since then stays, for nothing would make it again.
    """
    with folder.lock():
        found, starters = _with_starters(folder)
        kept = _best(found, wanted)
        if kept and (
            kept.labels.get(DIGEST_LABEL) != wanted.digest
            or _is_stray(folder, kept)
            or kept.id.startswith(tuple(faulty))
        ):
            kept = None
        aside = [one for one in found if one != kept and _may_serve(folder, one)]
        outdated = [one for one in found if one != kept and one not in aside]
        # One in another folder may be serving, and cannot be gone back to.
        _stop([one for one in outdated if not folder.is_at(one.labels.get(FOLDER_LABEL))])
        docker.remove(outdated)
        if not kept and not aside:
            folder.remove(CONTAINER.name)
        for one in aside:
            _rename(one, one.aside_name)
        if aside and starters:
            starter.cover(folder, aside[-1], starters)


def retire_others(folder: Folder) -> None:
    """Once nothing can go back: the containers that are not in use go, and the host's earlier names."""
    with folder.lock():
        switch.finish(folder)
        found, starters = _with_starters(folder)
        current = _in_use(folder, found)
        if current is None:
            return
        docker.remove([one for one in found if one != current])
        _rename(current, current.planned_name)
        starter.converge(folder, current, starters, (folder.load(STAGED) or Staged()).starter)
        own = files.lock_of(current.id), files.lock_of(current.labels[DIGEST_LABEL])
        # A released supervisor becomes today's when it heals, perhaps on a full disk.
        folder.make(f"locks/{own[0]}")
        for lock in folder.names("locks"):
            if lock.startswith(files.lock_of("")) and lock not in own:
                folder.remove(f"locks/{lock}")
        keeper = f"{files.OWNERS}/{files.KEEPER}"
        for mark in (f"{files.OWNERS}/{name}" for name in folder.names(files.OWNERS)):
            if mark not in (files.mark_of(folder.path.name, current.planned_name), keeper):
                folder.remove(mark)


def clean(folder: Folder) -> None:
    with folder.lock():
        starter.remove(folder)
        # By folder, not by cluster: the cluster may have moved to another folder of this host.
        found = docker.cluster_containers(folder.path.name)
        own = [one for one in found if folder.is_at(one.labels.get(FOLDER_LABEL))]
        _stop(own)
        docker.remove(own)
        if os.geteuid() != 0:
            _take_back_files(folder)


def last_words(name: str) -> str:
    return run(["docker", "logs", "--tail", "5", name]).text


def _best(found: list[Inspected], wanted: NamedContainer) -> Inspected | None:
    """Docker lists the newest first."""
    named = [one for one in found if one.planned_name == wanted.name]
    return max(named, key=lambda one: one.labels.get(DIGEST_LABEL) == wanted.digest, default=None)


def _in_use(folder: Folder, found: list[Inspected]) -> Inspected | None:
    current = folder.load(CONTAINER)
    return next((one for one in found if current and one.id == current.id), None)


def _may_serve(folder: Folder, container: Inspected) -> bool:
    """Its supervisor must see this folder, or it would never hear of the switch."""
    records = [folder.load(CONTAINER), folder.load(CONTAINER_BEFORE) if switch.pending(folder) else None]
    return (
        is_up(container)
        and container.id in [record.id for record in records if record]
        and folder.is_at(container.labels.get(FOLDER_LABEL))
        and not mounts.replaced({AGENT_MOUNT: str(folder)}, folder.load(MOUNTS) or {})
    )


def _is_stray(folder: Folder, container: Inspected) -> bool:
    return bool((folder.read_text(files.mark_of(folder.path.name, container.planned_name)) or "").strip())


def _rename(container: Inspected, name: str) -> None:
    if container.name != name:
        docker.docker("rename", container.id, name)


def _stop(containers: list[Inspected]) -> None:
    ids = [container.id for container in containers]
    if ids:
        docker.docker("stop", "-t", str(STOP_SECONDS), *ids, timeout=STOP_SECONDS + 30)


def _take_back_files(folder: Folder) -> None:
    """A killed container leaves root's files in the cache, and only a container can hand them over."""
    strangers = run(["find", str(folder.path), "!", "-uid", str(os.geteuid()), "-print", "-quit"]).stdout
    image = folder.load(files.STAGED_IMAGE)
    if strangers and image:
        options = ["--rm", "--user", "0", "--network", "none", "--volume", f"{folder.path}:/folder"]
        owner = f"{os.geteuid()}:{os.getegid()}"
        docker.docker("run", *options, "--entrypoint", "chown", image, "-hR", owner, "/folder", timeout=600)
