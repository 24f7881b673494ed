"""Samples that a tool or a disk may be slow to give, or may never give."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Callable, Iterable, Sequence

from ..report import Refusal
from .text import Sample

_STUCK_SECONDS = 90


class Reading:
    """It is taken only for a scrape, so a cluster that nobody watches runs no tool."""

    def __init__(self, failed: Sequence[Sample] = ()) -> None:
        self._failed = failed
        self._samples: Sequence[Sample] = ()
        self._thread: threading.Thread | None = None
        self._began = 0.0

    def renew(self, read: Callable[[], Iterable[Sample]], max_age: float) -> None:
        """One that is stuck is never joined by a second."""
        if self._thread is None or (not self._thread.is_alive() and self._age > max_age):
            self._began = time.monotonic()
            self._thread = threading.Thread(target=self._take, args=(read,), daemon=True)
            self._thread.start()

    def samples(self, deadline: float) -> Sequence[Sample]:
        """The new ones if they come by the deadline, and else the last."""
        if self._thread:
            self._thread.join(max(0, deadline - time.monotonic()))
            if self._thread.is_alive() and self._age > _STUCK_SECONDS:
                return self._failed
        return self._samples

    @property
    def _age(self) -> float:
        return time.monotonic() - self._began

    def _take(self, read: Callable[[], Iterable[Sample]]) -> None:
        samples = self._failed
        try:
            with contextlib.suppress(Refusal, OSError):
                samples = list(read())
        finally:
            self._samples = samples
