"""Waits until the engine has finished the requests that it accepted.

The middleware counts them, and takes no more. An engine without it is judged by its metrics instead.
vLLM publishes its gauges only when a step ends, so they show zero all through an idle rank's first prefill.
A zero is therefore believed only once probes have made every rank take steps.
"""

from __future__ import annotations

import collections
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from ..engine.api import VERIFY_TOKENS, Api, Busy, EngineError, total
from ..engine.vllm_versions import GENERATED_TOKENS, PROMPT_TOKENS, RUNNING, WAITING
from .gate import Gate

_POLL_SECONDS = 0.1
# The first step that ends may have begun before a request came.
_STEPS = 2


def drain(api: Api, seconds_left: Callable[[], float], gate: Gate | None = None) -> None:
    """The `gate` is closed already. If /health does not show that, the middleware is not at work."""
    if gate is None or api.healthy(for_clients=True):
        _drain_by_metrics(api, seconds_left)
        return
    while seconds_left() > 0 and not gate.is_clear():
        time.sleep(_POLL_SECONDS)


def _drain_by_metrics(api: Api, seconds_left: Callable[[], float]) -> None:
    steps: collections.Counter[int] = collections.Counter()
    with contextlib.suppress(EngineError):
        before = _tokens_once_idle(api, seconds_left)
        while before and any(steps[rank] < _STEPS for rank in before):
            _probe(api, max(_POLL_SECONDS, seconds_left()))
            after = _tokens_once_idle(api, seconds_left)
            steps.update(rank for rank in after if after[rank] != before.get(rank))
            before = after


def _tokens_once_idle(api: Api, seconds_left: Callable[[], float]) -> dict[int, float]:
    """Each rank's count of tokens. Empty if time runs out, or vLLM keeps no statistics."""
    while seconds_left() > 0:
        metrics = api.metrics(max(1, seconds_left()))
        if not total(metrics, RUNNING, WAITING):
            return metrics.get(GENERATED_TOKENS if api.generates else PROMPT_TOKENS, {})
        time.sleep(_POLL_SECONDS)
    return {}


def _probe(api: Api, patience: float) -> None:
    # Where vLLM chooses the rank, only requests that overlap are spread over all of them.
    each, tokens = (1, 1) if api.reaches_ranks else (2, VERIFY_TOKENS)
    ranks = list(range(api.ranks)) * each
    try:
        with ThreadPoolExecutor(len(ranks)) as pool:
            list(pool.map(lambda rank: api.probe(rank, tokens, patience), ranks))
    except Busy:
        time.sleep(_POLL_SECONDS)
