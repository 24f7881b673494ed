"""Shows bytes, rate and time left, in few lines however long the work takes."""

from __future__ import annotations

import threading
import time

from ..report import progress

_FIRST_SECONDS = 2.0
_LONGEST_SECONDS = 120.0


def size_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def time_text(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Meter:
    def __init__(self, verb: str, total: int) -> None:
        self._verb = verb
        self._total = total
        self.moved = 0
        self.kept = 0
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self._due = _FIRST_SECONDS

    def keep(self, count: int) -> None:
        """Bytes from an earlier run, which say nothing of the rate."""
        with self._lock:
            self.kept += count

    def add(self, count: int) -> None:
        with self._lock:
            self.moved += count
            elapsed = time.monotonic() - self._started
            if elapsed < self._due or self.moved <= 0:
                return
            self._due = elapsed + min(max(elapsed / 2, _FIRST_SECONDS), _LONGEST_SECONDS)
            done, rate = min(self.moved + self.kept, self._total), self.moved / elapsed
        progress(
            f"{self._verb} {size_text(done)} of {size_text(self._total)} at {size_text(rate)}/s, "
            f"{time_text((self._total - done) / rate)} left"
        )

    def finish(self) -> None:
        rate = self.moved / max(time.monotonic() - self._started, 0.001)
        kept = f", and kept {size_text(self.kept)} from an earlier run" if self.kept else ""
        progress(f"{self._verb} {size_text(self.moved)} at {size_text(rate)}/s{kept}")
