"""Whether the group serves. `/health` stays 200 with a dead rank, so each rank is asked for real tokens."""

from __future__ import annotations

import threading
import time
from typing import Callable

from ..api import VERIFY_TOKENS, Api, Busy, EngineError, total

_ERRORS_IN_A_ROW = 3
_SIGNS_OF_WORK = (
    "generation_tokens_total",
    "prompt_tokens_total",
    "iteration_tokens_total_count",
    "kv_cache_usage_perc",
    "gpu_cache_usage_perc",
)


class Health(threading.Thread):
    """Its states: starting, listening, serving, failed, hung."""

    def __init__(
        self, api: Api, timeouts: dict[str, int], activity: Callable[[], int], changed: Callable[[], None]
    ) -> None:
        super().__init__(daemon=True)
        self.state, self.problem = "starting", ""
        self._api, self._timeouts, self._activity, self._changed = api, timeouts, activity, changed
        self._ended = threading.Event()
        self._drained: threading.Thread | None = None

    def end(self) -> None:
        self._ended.set()
        self._api.abandon()

    def drained(self) -> bool:
        """The first call starts the wait for running requests."""
        if self._drained is None:
            self._drained = threading.Thread(target=self._drain, daemon=True)
            self._drained.start()
            self._drained.join(0.1)
        return not self._drained.is_alive()

    def run(self) -> None:
        while not self._api.healthy():
            if self._ended.wait(0.1):
                return
        self._enter("listening")
        errors = 0
        while not self._ended.is_set() and self.state != "hung":
            problem = self._probe_ranks(VERIFY_TOKENS if self.state == "listening" else 1)
            errors = errors + 1 if problem else 0
            if errors >= _ERRORS_IN_A_ROW:
                self._enter("failed", problem)
                return
            if not problem and self.state == "listening":
                self._enter("serving")
            self._ended.wait(1 if problem else self._timeouts["probe"])

    def _probe_ranks(self, tokens: int) -> str:
        errors: list[str] = []
        probes = [
            threading.Thread(target=self._probe, args=(rank, tokens, errors), daemon=True)
            for rank in range(self._api.ranks)
        ]
        for probe in probes:
            probe.start()
        for rank, probe in enumerate(probes):
            if not self._outlasts(probe, rank):
                self._enter(
                    "hung", f"rank {rank} gave no token and did no work for {self._timeouts['hang']} s"
                )
                break
        return errors[0] if errors else ""

    def _probe(self, rank: int, tokens: int, errors: list[str]) -> None:
        try:
            self._api.complete(rank, tokens)
        except EngineError as error:
            if self.state != "serving" or not isinstance(error, Busy):
                errors.append(f"rank {rank} gave no completion: {error}")

    def _outlasts(self, probe: threading.Thread, rank: int) -> bool:
        """A probe may queue for any time behind other work. False if the rank is seen to do none either."""
        limit = self._timeouts["hang"]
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
                work, since, self.problem = latest, time.monotonic(), ""
            elif time.monotonic() - since >= limit and probe.is_alive():
                if latest != []:
                    return False
                self.problem = (
                    f"rank {rank} gave no token for {limit} s. Without vLLM's statistics a long queue looks "
                    "like a hang, so it is left running. If it hangs, run `vllm-cluster restart`"
                )

    def _counters_of(self, rank: int, patience: float) -> list[float | None] | None:
        """Empty if the server tells none, as with disable-log-stats. None if it does not answer at all."""
        try:
            metrics = self._api.metrics(patience)
        except EngineError:
            return [] if self._api.healthy() else None
        return [metrics[name].get(rank) for name in _SIGNS_OF_WORK if name in metrics]

    def _drain(self) -> None:
        deadline = time.monotonic() + self._timeouts["drain"]
        try:
            while time.monotonic() < deadline and not self._ended.is_set():
                metrics = self._api.metrics(max(1, deadline - time.monotonic()))
                if not total(metrics, "num_requests_running", "num_requests_waiting"):
                    break
                time.sleep(0.2)
        except EngineError:
            pass

    def _enter(self, state: str, problem: str = "") -> None:
        self.problem, self.state = problem, state
        self._changed()
