"""Queues requests on each data-parallel rank, and counts what /metrics shows."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator

from . import log, threads
from .core import Peer
from .layout import Layout
from .settings import seconds

POLL = 0.05
# Raises when the client has gone, which aborts its request.
Watch = Callable[[], None]


class StepTimeoutError(Exception):
    """A rank of this replica did not answer in time, which is fatal."""


class Replica:
    def __init__(self, layout: Layout, rank: int, peers: list[Peer]) -> None:
        ranks = set(range(rank * layout.replica_size, (rank + 1) * layout.replica_size))
        self.peers = [peer for peer in peers if ranks & set(peer.ranks)]
        self.counts = {"running": 0, "waiting": 0, "prompt": 0, "generation": 0, "success": 0}
        """What /metrics shows. vLLM publishes its gauges only when a step ends."""
        self.cache_usage = 0.0
        self._requests = {"running": 0, "waiting": 0}
        self._counting = threading.Lock()
        self._seats = threading.Semaphore(layout.options.get("max_num_seqs", 256))
        self._prefilling = threading.Lock()
        self._warm_up = seconds("LAB_FIRST_REQUEST_SECONDS", 0)
        # Only a replica that spans nodes has a deadline. A dead data-parallel rank hangs for ever.
        self._patience = seconds("VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS", 300) if len(self.peers) > 1 else None

    @property
    def load(self) -> int:
        return sum(self._requests.values())

    def generate(self, prompt: str, tokens: int, watch: Watch) -> Generator[int, None, None]:
        with contextlib.ExitStack() as seat:
            with self._counted("waiting"):
                _acquire(self._seats, watch)
                seat.callback(self._seats.release)
                _acquire(self._prefilling, watch)
            seat.callback(self._publish)
            with self._counted("running"):
                try:
                    self._prefill(prompt, watch)
                finally:
                    self._prefilling.release()
                for token in range(tokens):
                    _pause(seconds("LAB_TOKEN_SECONDS", 0.005), watch)
                    _acquire(self._prefilling, watch)
                    self._prefilling.release()
                    self._step(watch)
                    self._add("prompt", 0 if token else len(prompt.split()))
                    self._add("generation", 1)
                    self._publish()
                    yield token
                if not tokens:  # A pooling model's one step.
                    self._step(watch)
                    self._add("prompt", len(prompt.split()))
                self._add("success", 1)

    def _prefill(self, prompt: str, watch: Watch) -> None:
        started = time.monotonic()
        try:
            _pause(self._warm_up, watch)
        finally:
            self._warm_up -= time.monotonic() - started
        match = re.match(r"prefill (\d+(?:\.\d+)?)( unchunked)?", prompt)
        if match and match[2]:
            _pause(float(match[1]), watch)
            self._publish()
            return
        chunks = round(float(match[1]) / POLL) if match else 0
        try:
            for chunk in range(chunks):
                self._step(watch)
                _pause(POLL, watch)
                self.cache_usage = 0.9 * (chunk + 1) / chunks
                self._publish()
        finally:
            self.cache_usage = 0.0

    def _step(self, watch: Watch) -> None:
        started = time.monotonic()
        for peer, step in [(peer, peer.ask()) for peer in self.peers]:
            while not peer.answered(step, POLL):
                if self._patience is not None and time.monotonic() - started > self._patience:
                    threads.background(_die_shortly)
                    raise StepTimeoutError
                watch()

    def _add(self, name: str, amount: int) -> None:
        with self._counting:
            self.counts[name] += amount

    @contextlib.contextmanager
    def _counted(self, name: str) -> Iterator[None]:
        with self._counting:
            self._requests[name] += 1
        try:
            yield
        finally:
            with self._counting:
                self._requests[name] -= 1

    def _publish(self) -> None:
        with self._counting:
            self.counts.update(self._requests)


def _acquire(lock: "threading.Lock | threading.Semaphore", watch: Watch) -> None:
    while not lock.acquire(timeout=POLL):
        watch()


def _pause(duration: float, watch: Watch) -> None:
    end = time.monotonic() + duration
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, POLL))
        watch()


def _die_shortly() -> None:
    time.sleep(0.2)  # The waiting clients get their 500 first.
    log.die("TimeoutError: RPC call to sample_tokens timed out.")
