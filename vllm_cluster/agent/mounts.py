"""A bind mount keeps the folder that it was made from, also after that is removed or replaced on the host."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from typing import Any


def folders_here() -> dict[str, int]:
    """In the container: the inode of each mounted folder."""
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split()[4] for line in table]
    found = {}
    for point in escaped:
        path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal.group(1), 8)]), point))
        with contextlib.suppress(OSError):
            info = os.stat(path)
            if stat.S_ISDIR(info.st_mode):
                found[path] = info.st_ino
    return found


def replaced(container: dict[str, Any], seen: dict[str, int]) -> str | None:
    """On the host: a folder that is no longer the one that the container has."""
    for mount in container["Mounts"]:
        if mount["Type"] == "bind" and mount["Destination"] in seen:
            try:
                if os.stat(mount["Source"]).st_ino != seen[mount["Destination"]]:
                    return str(mount["Source"])
            except FileNotFoundError:
                return str(mount["Source"])
            except OSError:
                continue
    return None
