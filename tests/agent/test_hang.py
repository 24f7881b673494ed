"""Telling a hang from a queue, when a probe gets no answer."""

import itertools
import threading

import pytest

from vllm_cluster.agent.engine.api import Api, EngineError
from vllm_cluster.agent.supervisor.health import Health
from vllm_cluster.contract.status import Timeouts

HANG = 0.05


class Engine:
    """Answers `completions` probes, and then none. `counters` gives each reading, or None for no answer."""

    ranks, reaches_ranks, name_of = 1, True, Api.name_of
    generates, result = True, "completion"

    def __init__(self, counters, completions=1, alive=True):
        self.read_often, self._abandoned = threading.Event(), threading.Event()
        self._counters, self._completions, self._alive, self._reads = counters, completions, alive, 0

    def healthy(self):
        return self._alive or not self._reads

    def verify(self, rank):
        self.probe(rank, 8)

    def probe(self, rank, tokens):
        self._completions -= 1
        if self._completions < 0:
            self._abandoned.wait()

    def metrics(self, timeout):
        self._reads += 1
        # A reading follows each fifth of the limit.
        if self._reads == 15:
            self.read_often.set()
        counters = next(self._counters)
        if counters is None:
            raise EngineError("timed out")
        return counters

    def abandon(self):
        self._abandoned.set()


def verdict(engine):
    health = Health(engine, lambda: Timeouts(hang=HANG, probe=0), lambda: 0, lambda: None)
    health.start()
    while health.is_alive() and not engine.read_often.wait(0.01):
        pass
    found = health.state, health.problem
    health.end()
    return found


def tokens(count):
    return {"generation_tokens_total": {0: count}}


def test_moving_counters_are_a_queue():
    assert verdict(Engine(map(tokens, itertools.count()))) == ("serving", "")


@pytest.mark.parametrize("reading", [{}, None], ids=["no statistics", "no answer from /metrics"])
def test_a_live_engine_without_counters_is_reported_and_left_running(reading):
    state, problem = verdict(Engine(itertools.repeat(reading)))
    assert state == "serving" and "left running" in problem


@pytest.mark.parametrize(
    ("reading", "engine"),
    [(tokens(7), {}), (None, {"alive": False}), ({}, {"completions": 0})],
    ids=["still counters", "a frozen server", "no first token"],
)
def test_a_hang(reading, engine):
    assert verdict(Engine(itertools.repeat(reading), **engine))[0] == "hung"


@pytest.mark.parametrize(("vllm", "name"), [("0.11.0", "a rank"), ("0.18.0", "rank 0"), (None, "rank 0")])
def test_a_rank_is_named_only_if_the_probe_reached_it(vllm, name):
    engine = Engine(itertools.repeat(tokens(7)), completions=0)
    flags = {"served-model-name": "m", "host": "0.0.0.0", "port": 1, "data-parallel-size": 2}
    engine.ranks, engine.reaches_ranks = 2, Api(flags, None, vllm).reaches_ranks

    assert verdict(engine)[1].startswith(f"{name} gave no token")


def test_a_probe_that_vllm_placed_may_queue_on_another_rank():
    engine = Engine(({"generation_tokens_total": {0: 7, 1: n}} for n in itertools.count()), completions=2)
    engine.ranks, engine.reaches_ranks = 2, False

    assert verdict(engine) == ("serving", "")


@pytest.mark.parametrize(("step", "state"), [(0, "hung"), (1, "serving")])
def test_an_embedder_hangs_if_one_rank_rests_while_a_probe_waits(step, state):
    engine = Engine(({"prompt_tokens_total": {0: n, 1: n * step}} for n in itertools.count()), completions=2)
    engine.ranks, engine.reaches_ranks, engine.generates = 2, False, False

    assert verdict(engine)[0] == state
