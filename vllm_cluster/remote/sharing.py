"""During `up`, the steps travel over the program's own SSH connections instead of logging in again."""

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ..contract.codec import dumps
from ..contract.target import Target

Role = Literal["offer", "join", "alone"]


def options(target: Target, role: Role) -> list[str]:
    """ssh logs in by itself when nobody offers a connection."""
    if role == "alone" or not (path := socket_path([target.folder, target.ssh], role == "offer")):
        return []
    master = "auto" if role == "offer" else "no"
    return ["-o", f"ControlPath={path}", "-o", f"ControlMaster={master}", "-o", "ControlPersist=no"]


def withdraw(target: Target) -> None:
    """The offered connection stays open, and later steps log in by themselves."""
    if path := socket_path([target.folder, target.ssh]):
        path.unlink(missing_ok=True)


def socket_path(purpose: object, make_folder: bool = False) -> Path | None:
    """Where this project's program and its steps meet. None if the folder is not private."""
    # Not TMPDIR: a socket's path may have only about 100 bytes.
    folder = Path(f"/tmp/vllm-cluster-ssh-{os.getuid()}")
    if make_folder:
        with suppress(OSError):
            folder.mkdir(mode=0o700)
    name = hashlib.sha256(dumps([os.getcwd(), purpose]).encode()).hexdigest()[:24]
    return folder / name if _is_private(folder) else None


def _is_private(folder: Path) -> bool:
    try:
        found = folder.lstat()
    except OSError:
        return False
    return found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700
