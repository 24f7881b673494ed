"""What the first router's HAProxy says of its groups, read from its own statistics."""

import csv
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.router import master

from .rig import Rig

POLL_SECONDS = 0.05


@dataclass
class Absences:
    """Seconds, by group."""

    out: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """With a weight of 0."""
    draining: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The part of that in which it still had requests."""


class HAProxy:
    def __init__(self, rig: Rig) -> None:
        place = rig.stack_plan.routers[0]
        [self._master] = master.running(Folder(rig.lab.path(place.name, place.folder)))

    def _groups(self) -> dict[str, dict[str, str]]:
        rows = csv.DictReader(self._master.ask("@1 show stat").lstrip("# ").splitlines())
        return {row["svname"]: row for row in rows if row.get("type") == "2"}

    def status(self, group: str) -> str:
        """Such as UP or DOWN. After one failed check it is `UP 1/2`, and the group still gets requests."""
        return self._groups()[group]["status"]

    @contextmanager
    def absences(self) -> Iterator[Absences]:
        seen, done = Absences(), threading.Event()

        def watch() -> None:
            last = time.monotonic()
            while not done.wait(POLL_SECONDS):
                groups, now = self._groups(), time.monotonic()
                for name, row in groups.items():
                    if row["weight"] == "0":
                        seen.out[name] += now - last
                        seen.draining[name] += now - last if int(row["scur"]) else 0
                last = now

        with ThreadPoolExecutor(1) as pool:
            watching = pool.submit(watch)
            try:
                yield seen
            finally:
                done.set()
            watching.result()
