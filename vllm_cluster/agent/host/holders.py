"""Who is behind a process that holds a card or a port."""

from __future__ import annotations

import os
from typing import Sequence

from ...contract.cards import Card
from ...contract.container import CLUSTER_LABEL
from ..accelerators.base import Accelerator
from ..report import Refusal
from . import docker
from .shell import run
from .text import text_of


class Holders:
    def __init__(self, cluster: str, take_over: Sequence[str] = (), siblings: Sequence[str] = ()) -> None:
        """The cluster's own containers and those of `take_over` are friendly: they serve until the end.

        Those of the folders `siblings` count as its own.
        """
        try:
            self.containers = docker.containers()
        except Refusal:
            self.containers = []
        self.running = [found for found in self.containers if found.running]
        clusters = [cluster, *map(os.path.basename, siblings)]
        self.own = [found for found in self.running if found.labels.get(CLUSTER_LABEL) in clusters]
        self.taken_over = [found for found in self.running if found.name in take_over]
        self.friendly = self.own + self.taken_over
        self._pids: dict[str, list[str]] = {}

    def container_of(self, pid: int) -> docker.Inspected | None:
        cgroup = text_of(f"/proc/{pid}/cgroup")
        by_cgroup = next((found for found in self.running if found.id in cgroup), None)
        return by_cgroup or next((found for found in self.running if str(pid) in self._top(found)), None)

    def stranger(self, pid: int, name: str = "") -> str | None:
        """Describes a process, unless it is friendly."""
        container = self.container_of(pid)
        if container in self.friendly:
            return None
        name = name or text_of(f"/proc/{pid}/comm")
        process = f"process {pid}" + (f" ({name})" if name else "")
        return f"the container {container.name}, {process}" if container else process

    def of_card(self, accelerator: Accelerator, card: Card) -> str | None:
        """Describes the stranger who holds a card, if one does."""
        if not accelerator.is_held(card):
            return None
        known = [process for process in card.processes if self._is_known(process.pid)]
        if known:
            return next(filter(None, (self.stranger(found.pid, found.name) for found in known)), None)
        seeing = [
            found
            for found in self.running
            if found.privileged
            or found.runtime == accelerator.runtime
            or accelerator.names_card(found, card.id)
        ]
        if any(found in self.friendly for found in seeing):
            return None
        pids = "".join(f" {process.pid}" for process in card.processes[:1] if process.pid)
        where = f", perhaps in the container {' or '.join(found.name for found in seeing)}" if seeing else ""
        return f"a process{pids} that cannot be seen ({card.used_mib} MiB in use{where})"

    def _is_known(self, pid: int) -> bool:
        return pid > 0 and (os.path.exists(f"/proc/{pid}") or self.container_of(pid) is not None)

    def _top(self, container: docker.Inspected) -> list[str]:
        """The daemon can list processes that /proc hides from a user who is not root."""
        if container.id not in self._pids:
            self._pids[container.id] = run(["docker", "top", container.id, "-eo", "pid"]).stdout.split()
        return self._pids[container.id]
