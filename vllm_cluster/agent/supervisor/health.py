"""Whether the group serves. `/health` stays 200 with a dead rank, so each rank is asked for real work."""

from __future__ import annotations

import threading
import time
from typing import Callable

from ...contract.status import Timeouts
from ..engine.api import Api, Busy, EngineError
from ..engine.vllm_versions import SIGNS_OF_WORK
from .drain import drain
from .gate import Gate

_ERRORS_IN_A_ROW = 3


class Health(threading.Thread):
    """Its states: starting, listening, serving, failed, hung."""

    def __init__(
        self,
        api: Api,
        timeouts: Callable[[], Timeouts],
        activity: Callable[[], int],
        changed: Callable[[], None],
        gate: Gate | None = None,
    ) -> None:
        super().__init__(daemon=True)
        self.state, self.problem = "starting", ""
        self._api, self._timeouts, self._activity, self._changed = api, timeouts, activity, changed
        self._ended = threading.Event()
        self._gate = gate
        self._drain_done: threading.Event | None = None
        self._probe_began: dict[int, float] = {}
        self._probe_took: dict[int, float] = {}

    def probe_seconds(self) -> dict[int, float]:
        """By rank. A probe that is still open counts too, or a hang would look like the last good answer."""
        now, began = time.monotonic(), self._probe_began.copy()
        return {rank: max(took, now - began.get(rank, now)) for rank, took in self._probe_took.copy().items()}

    def end(self) -> None:
        self._ended.set()
        self._api.abandon()

    def drained(self) -> bool:
        """The first call turns new requests away, and starts the wait for those that run."""
        if self._drain_done is None:
            self._drain_done = threading.Event()
            if self._gate:
                self._gate.close()
            threading.Thread(target=self._drain, args=(self._drain_done,), daemon=True).start()
        return self._drain_done.is_set()

    def call_off_drain(self) -> None:
        """For an engine that is to go on serving after all. A later drain has its whole time again."""
        if self._drain_done:
            self._drain_done.set()
            self._drain_done = None
            if self._gate:
                self._gate.reopen()

    def run(self) -> None:
        while not self._api.healthy():
            if self._ended.wait(0.1):
                return
        self._enter("listening")
        errors = 0
        while not self._ended.is_set() and self.state != "hung":
            problem = self._probe_ranks()
            errors = errors + 1 if problem else 0
            if errors >= _ERRORS_IN_A_ROW:
                self._enter("failed", problem)
                return
            if not problem and self.state == "listening":
                self._enter("serving")
            self._ended.wait(1 if problem else self._timeouts().probe)

    @property
    def _least_answer(self) -> str:
        return "token" if self._api.generates else self._api.result

    def _probe_ranks(self) -> str:
        errors: list[str] = []
        probes = [
            threading.Thread(target=self._probe, args=(rank, errors), daemon=True)
            for rank in range(self._api.ranks)
        ]
        for probe in probes:
            probe.start()
        for rank, probe in enumerate(probes):
            if not self._answers_or_works(probe, rank):
                name, limit = self._api.name_of(rank), self._timeouts().hang
                self._enter("hung", f"{name} gave no {self._least_answer} and did no work for {limit} s")
                break
        return errors[0] if errors else ""

    def _probe(self, rank: int, errors: list[str]) -> None:
        began = self._probe_began[rank] = time.monotonic()
        try:
            if self.state == "serving":
                self._api.probe(rank, 1)
            else:
                self._api.verify(rank)
        except EngineError as error:
            if self.state != "serving" or not isinstance(error, Busy):
                errors.append(f"{self._api.name_of(rank)} gave no {self._api.result}: {error}")
        self._probe_took[rank] = time.monotonic() - began
        self._probe_began.pop(rank, None)

    def _answers_or_works(self, probe: threading.Thread, rank: int) -> bool:
        """A probe may queue for any time behind other work. False if the rank is seen to do none either."""
        limit = self._timeouts().hang
        work, since = None, time.monotonic()
        while True:
            probe.join(min(5, limit / 5))
            if not probe.is_alive() or self._ended.is_set():
                self.problem = ""
                return True
            latest = self._counters_of(rank, limit)
            if latest == [] and self.state != "serving":
                # The first probe has no queue before it, so a quiet log is proof enough.
                latest = [self._activity()]
            if latest and latest != work:
                # vLLM deals a batch of texts out to all ranks, so each in turn must be seen to work.
                if work and not self._api.generates and self._api.ranks > 1:
                    rank, latest = (rank + 1) % self._api.ranks, None
                work, since, self.problem = latest, time.monotonic(), ""
            elif time.monotonic() - since >= limit and probe.is_alive():
                if latest != []:
                    return False
                self.problem = (
                    f"{self._api.name_of(rank)} gave no {self._least_answer} for {limit} s. "
                    "Without vLLM's statistics a long queue looks like a hang, so it is left running. "
                    "If it hangs, run `vllm-cluster restart`"
                )

    def _counters_of(self, rank: int, patience: float) -> list[float | None] | None:
        """Empty if the server tells none, as with disable-log-stats. None if it does not answer at all."""
        try:
            metrics = self._api.metrics(patience)
        except EngineError:
            return [] if self._api.healthy() else None
        # A probe that vLLM placed itself may queue on any rank. Those versions stall all ranks with one.
        alone = self._api.reaches_ranks or not self._api.generates
        ranks = [rank] if alone else range(self._api.ranks)
        return [metrics[name].get(one) for name in SIGNS_OF_WORK if name in metrics for one in ranks]

    def _drain(self, done: threading.Event) -> None:
        deadline = time.monotonic() + self._timeouts().drain

        def seconds_left() -> float:
            return 0 if self._ended.is_set() or done.is_set() else deadline - time.monotonic()

        try:
            drain(self._api, seconds_left, self._gate)
        finally:
            done.set()
            self._changed()

    def _enter(self, state: str, problem: str = "") -> None:
        self.problem, self.state = problem, state
        self._changed()
