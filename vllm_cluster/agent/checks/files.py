"""Folders, mount sources, device files and space."""

from __future__ import annotations

import os
import shutil
from typing import Iterator

from ...contract.checks import Host
from ...contract.findings import Finding
from ..driver.packages import is_on_host
from ..host.folder import Folder, nearest_existing
from ..host.holders import Holders

# For logs, state and a container's own files. Weights and a loaded image measure their own needs;
# a pull cannot, since its size is unknown.
_MIN_FREE_MIB = 256
# A worker's message queue alone takes 160 MiB, and Docker's default of 64 MiB ends in a bus error.
_MIN_SHARED_MIB = 256
_DRIVER_FOLDERS = ("lib64", "dcmi", "tools")
_REMEDIES = {
    "/etc/localtime": "Set the host's time zone",
    "/etc/hccn.conf": "Give the cards their addresses with hccn_tool, which writes it",
}


def check_state_dir(folder: Folder) -> Iterator[Finding]:
    nearest = folder.unwritable_place()
    if nearest:
        yield Finding(
            "state-dir",
            f"{folder} cannot be written, because of {nearest}. "
            "Set stateDir to a folder that the login user owns.",
        )
    yield from check_space(str(folder), "stateDir")


def check_space(path: str, purpose: str) -> Iterator[Finding]:
    free = shutil.disk_usage(nearest_existing(path)).free >> 20
    if free < _MIN_FREE_MIB:
        yield Finding(
            "disk", f"{path} ({purpose}) has {free} MiB free, and needs {_MIN_FREE_MIB} MiB. Make room there."
        )


def check_mounts(
    sources: list[str], of_driver: bool = False, keys: dict[str, str] | None = None
) -> Iterator[Finding]:
    """`keys` are the stack's, for the sources that do not come from container.mounts."""
    by_advice: dict[str, list[str]] = {}
    for source in filter(_is_missing, sources):
        by_advice.setdefault(_advice(source, of_driver, (keys or {}).get(source)), []).append(source)
    named = ["container.mounts", "container.skipMounts", *(keys or {}).values()]
    for advice, missing in by_advice.items():
        yield Finding(
            "mounts",
            f"the container mounts {', '.join(missing)}, which this host lacks. {advice}",
            keys=named,
        )
    for source in sources:
        if of_driver and os.path.isdir(source) and not source.endswith(_DRIVER_FOLDERS):
            yield Finding(
                "mounts",
                f"{source} is a folder, as `docker run -v` leaves in place of a missing file. "
                "Remove it, and install the driver again.",
            )


def _advice(source: str, of_driver: bool, key: str | None) -> str:
    if key:
        return f"Copy it there, or correct {key}."
    remedy = _REMEDIES.get(source, "Install the driver again" if of_driver else None)
    return (
        f"{remedy}, or add it to container.skipMounts."
        if remedy
        else "Create it, or change container.mounts."
    )


def check_writable_mounts(folder: Folder, host: Host) -> Iterator[Finding]:
    """By real paths, since Docker follows a link in a mount's source."""
    packages = [package.path for package in host.driver.packages.values() if is_on_host(package)]
    for source in host.writable_mounts:
        for place in (str(folder.private), *packages):
            real = [os.path.realpath(source), os.path.realpath(place)]
            if os.path.commonpath(real) in real:
                key = "driver.packages" if place in packages else "stateDir"
                yield Finding(
                    "writable-mounts",
                    f"through the mount of {source}, the container can write {place}, from which `up` runs "
                    f"programs on the host. Add `:ro` to it in container.mounts, narrow it, or change {key}.",
                    "warning",
                    keys=["container.mounts"],
                )


def check_device_files(paths: list[str]) -> Iterator[Finding]:
    missing = [path for path in paths if _is_missing(path)]
    if missing:
        advice = "Check that the driver has loaded, and hosts[].devices."
        if missing == ["/dev/infiniband"]:
            advice = "Load ib_uverbs (rdma-core), or set fabric.rdma to false to use TCP."
        yield Finding(
            "device-files", f"this host lacks {', '.join(missing)}. {advice}", keys=["hosts[].devices"]
        )


def check_shared_memory(shm_mib: int | None, holders: Holders) -> Iterator[Finding]:
    if shm_mib:
        room, where, advice = shm_mib, "container.shmSize", "Raise it."
    else:
        usage = shutil.disk_usage("/dev/shm")
        # The service that is being replaced gives its share back.
        room = (usage.total if holders.friendly else usage.free) >> 20
        where, advice = "/dev/shm", "Make room there, or set container.shmSize."
    if room < _MIN_SHARED_MIB:
        yield Finding(
            "shared-memory",
            f"{where} gives {room} MiB, and vLLM needs {_MIN_SHARED_MIB} MiB. {advice}",
            keys=["container.shmSize"],
        )


def _is_missing(path: str) -> bool:
    try:
        os.stat(path)
    except PermissionError:
        # Docker, which is root, may well see it.
        return False
    except OSError:
        return True
    return False
