"""Proves that KV moves between two groups. Where it does not, the answers are right all the same."""

from __future__ import annotations

import random
import string
import time
from typing import Dict

from ...contract.router import APPLIED, Route
from ...contract.split import DECODE, PREFILL
from ..engine.api import Api, EngineError, total
from ..host.folder import Folder
from ..report import Refusal
from .render_split import GROUP_HEADERS, PAIRING_HEADER

Metrics = Dict[str, Dict[int, float]]

_HITS = "external_prefix_cache_hits_total"
_BYTES, _FAILURES = "nixl_bytes_transferred_sum", "nixl_num_failed_transfers_total"
# A letter is a token, and the usual blocks have up to 128.
_LETTERS = 160
_ANSWER_SECONDS, _COUNT_SECONDS = 300, 15


def probe(folder: Folder, prefill: str, decode: str) -> str | None:
    """Sends a new prompt through smg to these two groups. Returns what shows that its KV did not move."""
    applied = folder.load(APPLIED)
    if applied is None:
        raise Refusal("the router's settings are not on the host. Run `pulumi up` again.")
    routes = {route.group: route for route in applied.settings.routes}
    decoder, key = routes[decode], next(iter(applied.keys), None)
    split = next(split for split in applied.settings.splits if split.model == decoder.models[0])
    smg, engine = (
        _api(decoder, "127.0.0.1", split.port, key),
        _api(decoder, decoder.address, decoder.port, key),
    )
    body = {"prompt": " ".join(random.choices(string.ascii_lowercase, k=_LETTERS)), "max_tokens": 2}
    headers = {
        PAIRING_HEADER: decoder.pairing,
        GROUP_HEADERS[PREFILL]: prefill,
        GROUP_HEADERS[DECODE]: decode,
    }
    try:
        before = engine.metrics()
        list(smg.stream("/v1/completions", body, headers, _ANSWER_SECONDS))
        # The counters follow the answer.
        deadline = time.monotonic() + _COUNT_SECONDS
        while True:
            after = engine.metrics()
            found = fault_in(before, after)
            if not found or _rose(before, after, _FAILURES) or time.monotonic() > deadline:
                return found
            time.sleep(0.2)
    except EngineError as error:
        return f"the request failed with {error}"


def fault_in(before: Metrics, after: Metrics) -> str | None:
    """vLLM counts a hit before it fetches. Only NIXL counts what came of that."""
    if _rose(before, after, _FAILURES):
        return f"the transfer failed (vllm:{_FAILURES} rose)"
    if not _rose(before, after, _HITS):
        return f"the decode group was offered none (vllm:{_HITS} did not rise)"
    if _BYTES in after and not _rose(before, after, _BYTES):
        return f"none arrived (vllm:{_BYTES} did not rise)"
    return None


def _rose(before: Metrics, after: Metrics, name: str) -> bool:
    return total(after, name) > total(before, name)


def _api(route: Route, host: str, port: int, key: str | None) -> Api:
    return Api({"served-model-name": route.models[0], "host": host, "port": port}, key)
