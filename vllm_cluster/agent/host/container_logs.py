"""What a folder's containers have printed, for those that keep no log of their own."""

from __future__ import annotations

from ...contract.container import FOLDER_LABEL
from ...contract.status import ContainerLogs
from ..engine.logs import timestamp
from ..report import Refusal
from . import docker
from .folder import Folder
from .shell import run

# Docker's stamps have nanoseconds, and the engine's microseconds.
_STAMP = len("2026-01-01T00:00:00.000000")


def after(folder: Folder, positions: dict[str, str], lines: int) -> ContainerLogs:
    """`positions` are those of the last answer. A container that has none gives its last `lines`."""
    found = docker.containers(f"{FOLDER_LABEL}={folder}")
    if not found and not positions:
        raise Refusal("it has no container here. Run `pulumi up`.")
    printed, reached = [], dict(positions)
    for container in found:
        since, asked = positions.get(container.id, ""), timestamp()[:-1] + "000Z"
        start = ["--since", since] if since else ["--tail", str(lines)]
        done = run(["docker", "logs", "--timestamps", *start, container.id], 60)
        if not done.ok:
            raise Refusal(f"`docker logs` failed: {done.text}")
        entries = [line.partition(" ") for line in f"{done.stdout}\n{done.stderr}".split("\n") if line]
        news = [(stamp, text) for stamp, _, text in entries if stamp > since]
        reached[container.id] = max((stamp for stamp, _ in news), default=since or asked)
        printed += news
    printed.sort(key=lambda entry: entry[0])
    return ContainerLogs([f"{stamp[:_STAMP]}Z {text}" for stamp, text in printed], reached)
