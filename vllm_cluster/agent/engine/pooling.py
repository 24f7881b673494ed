"""Probes for embedding and rerank models. They judge an answer's form, which holds in any language."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

_TEXTS = ["Paris is the capital of France.", "Knead the dough for ten minutes."]


class Probe(NamedTuple):
    result: str
    """What a message calls the answer."""
    path: str
    body: dict[str, Any]
    numbers: Callable[[Any], list[list[float]]]
    """Those that the answer has for each text."""


PROBES = {
    "embed": Probe(
        "embedding",
        "/v1/embeddings",
        {"input": _TEXTS},
        lambda answer: [item["embedding"] for item in answer["data"]],
    ),
    "rerank": Probe(
        "ranking",
        "/v1/rerank",
        {"query": "What is the capital of France?", "documents": _TEXTS},
        lambda answer: [[item["relevance_score"]] for item in answer["results"]],
    ),
}


def fault_in(answer: Any, probe: Probe, trained: bool) -> str | None:
    """Weights that are not `trained` may well treat all texts alike."""
    try:
        rows = probe.numbers(answer)
        finite = all(math.isfinite(number) for row in rows for number in row)
        lengths = {len(row) for row in rows}
    except (LookupError, TypeError):
        return "its answer lacks the numbers"
    if len(rows) != len(_TEXTS) or len(lengths) > 1 or 0 in lengths:
        return f"it answered {len(_TEXTS)} texts with {len(rows)} results, of the lengths {sorted(lengths)}"
    if not finite:
        return "its answer holds NaN or infinity"
    return "it gave unrelated texts the same numbers" if trained and rows[0] == rows[1] else None
