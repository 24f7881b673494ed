"""Files arrive in a hidden folder within the model's, and move into place only when all are whole."""

from __future__ import annotations

import contextlib
import os
import shutil

from ..engine.model_files import ADAPTER_CONFIG
from ..host.folder import nearest_existing
from ..host.shell import run
from ..report import Refusal
from ..transfer import locks
from ..transfer.meter import size_text
from .record import root_of

_PARTIAL = ".vllm-cluster-partial"
_MANY_FILES = 500


def make(root: str, purpose: str) -> str:
    staging = f"{root}/{_PARTIAL}/{purpose}"
    try:
        os.makedirs(staging, exist_ok=True)
    except OSError as error:
        raise Refusal(
            f"needs files in {root}, and cannot write there ({error.strerror}). "
            "Let the login user write to it, or set hosts[].modelPath."
        ) from None
    return staging


def unwritable_place(path: str) -> str | None:
    """What would make `make` refuse for this model. Read-only."""
    place = nearest_existing(root_of(path))
    return None if os.path.isdir(place) and os.access(place, os.W_OK | os.X_OK) else place


def used_bytes(staging: str) -> int:
    total = 0
    for folder, _, names in os.walk(staging):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_blocks * 512
    return total


def require_space(root: str, staging: str, total: int) -> None:
    needed, disk = total - used_bytes(staging), shutil.disk_usage(staging)
    # Some network file systems report no size at all.
    if disk.total and needed > disk.free:
        with contextlib.suppress(OSError):
            os.rmdir(staging)
            os.rmdir(os.path.dirname(staging))
        raise Refusal(
            f"{root} needs {size_text(needed)} more, and its disk has {size_text(disk.free)} free. "
            "Free some space, or set hosts[].modelPath, then run `pulumi up` again."
        )


def move_into_place(root: str, staging: str, names: list[str], replace: list[str]) -> None:
    """Only the files in `replace` may be in the way."""
    # Listing the folder spares a look for each name. Its file system may ignore case.
    present = {name.lower() for name in os.listdir(root)}
    for name in set(names) - set(replace):
        if name.partition("/")[0].lower() in present and os.path.lexists(f"{root}/{name}"):
            raise Refusal(f"{root}/{name} is in the way, and was left as it is. Run `pulumi up` again.")
    _flush(staging, names)
    for folder in {name.rpartition("/")[0] for name in names}:
        os.makedirs(f"{root}/{folder}", exist_ok=True)
    # A folder without its config is never taken for whole.
    for name in sorted(names, key=lambda name: name in ("config.json", "params.json", ADAPTER_CONFIG)):
        os.replace(f"{staging}/{name}", f"{root}/{name}")
    _discard(root)


def _discard(root: str) -> None:
    """All that is left over, but not what another cluster's run is filling."""
    partial = f"{root}/{_PARTIAL}"
    with contextlib.suppress(OSError):
        for purpose in os.listdir(partial):
            with contextlib.suppress(Refusal, OSError):
                locks.reserve(f"{partial}/{purpose}")
                shutil.rmtree(f"{partial}/{purpose}", ignore_errors=True)
        os.rmdir(partial)


def _flush(staging: str, names: list[str]) -> None:
    """After a power cut, a file must not have its name and lack its content."""
    if len(names) > _MANY_FILES and run(["sync", "-f", staging], timeout=3600).ok:
        return
    for name in names:
        with open(f"{staging}/{name}", "rb", buffering=0) as file:
            os.fsync(file.fileno())
