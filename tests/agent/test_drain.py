"""Draining, against ranks that publish their gauges only when a step ends."""

import itertools
import threading
from unittest import mock

import pytest

from vllm_cluster.agent.engine.api import Busy
from vllm_cluster.agent.supervisor import drain
from vllm_cluster.agent.supervisor.gate import Gate
from vllm_cluster.agent.supervisor.health import Health
from vllm_cluster.contract.status import Timeouts


class Engine:
    """Rank 1 holds a request that shows only after a probe has waited for its prefill."""

    ranks, generates = 2, True

    def __init__(self, places=None, decodes=3):
        self.reaches_ranks = places is None
        self.decodes, self.probes = decodes, 0
        self._places, self._shown, self._tokens = places, False, {0: 0, 1: 0}
        self._lock = threading.Lock()

    def probe(self, rank, tokens, timeout):
        with self._lock:
            rank = rank if self.reaches_ranks else next(self._places)
            self.probes += 1
            if rank is Busy:
                raise Busy
            self._tokens[rank] += tokens
            self._shown = self._shown or rank == 1

    def metrics(self, timeout):
        running = self._shown and self.decodes > 0
        self.decodes -= running
        return {
            "num_requests_running": {0: 0, 1: int(running)},
            "generation_tokens_total": dict(self._tokens),
        }


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(drain, "_POLL_SECONDS", 0)


def budget(readings=1000):
    left = itertools.count(readings, -1)
    return lambda: next(left)


@pytest.mark.parametrize(
    "first",
    [None, [], [0] * 20, [Busy] * 8],
    ids=["by header", "in turn", "rank 0 at first", "shed at first"],
)
def test_a_request_in_its_first_prefill_is_waited_for(first):
    engine = Engine(None if first is None else itertools.chain(first, itertools.cycle([0, 1])))
    left = budget()

    drain.drain(engine, left)

    assert engine.decodes == 0
    assert left() > 0


def test_an_idle_engine_costs_two_tokens_a_rank():
    engine = Engine(decodes=0)
    drain.drain(engine, budget())
    assert engine.probes == 4


def test_the_deadline_ends_the_wait_for_a_rank_that_no_probe_reaches():
    engine, left = Engine(itertools.repeat(0)), budget(20)
    drain.drain(engine, left)
    assert left() < 0 < engine.decodes


def test_without_statistics_nothing_is_waited_for():
    engine = Engine()
    engine.metrics = lambda timeout: {}
    drain.drain(engine, budget())
    assert engine.probes == 0


@pytest.mark.parametrize(("clear", "readings"), [([False, False, True], 3), ([False] * 99, 20)])
def test_with_the_middleware_its_count_or_the_deadline_ends_the_wait(clear, readings):
    api, gate = mock.Mock(spec=["healthy"]), mock.Mock()
    api.healthy.return_value, gate.is_clear.side_effect = False, clear
    drain.drain(api, budget(20), gate)
    assert gate.is_clear.call_count == readings


def test_an_engine_that_ignores_the_gate_is_drained_by_its_metrics():
    engine = Engine()
    engine.healthy = lambda for_clients: True
    drain.drain(engine, budget(), mock.Mock())
    assert engine.decodes == 0


def test_a_drain_that_is_called_off_opens_the_gate_and_can_begin_again():
    gate, api, ended = Gate(), mock.Mock(), threading.Semaphore(0)
    api.healthy.return_value = False
    health = Health(api, Timeouts, int, ended.release, gate)
    for _ in range(2):
        health.drained()
        assert ended.acquire(timeout=30) and health.drained() and gate.is_clear()
        health.call_off_drain()
        assert not gate.is_clear()
    gate.discard()
