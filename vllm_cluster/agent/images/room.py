"""Keeps a load from filling Docker's disk, on which a running service depends."""

from __future__ import annotations

import shutil

from ..docker import docker
from ..report import Refusal
from ..transfer.meter import size_text

# Docker keeps what it was sent until it has unpacked every layer.
_COPIES = 2


def require_room(size: int) -> None:
    data = docker("info", "--format", "{{.DockerRootDir}}").strip()
    try:
        free = shutil.disk_usage(data).free
    except OSError:
        return  # It lies where this login cannot look.
    if size * _COPIES > free:
        raise Refusal(
            f"loading the image takes up to {size_text(size * _COPIES)} in {data} (Docker's data), which has "
            f"{size_text(free)} free. Make room there, then run `pulumi up` again."
        )
