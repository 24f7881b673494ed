"""Embeddings and scores, in the shapes that vLLM 0.32.0 answered with. The numbers count a text's words."""

import base64
import math
import os
import re
import struct
import time
import zlib
from typing import Any

Json = dict[str, Any]
RERANK = ("/rerank", "/v1/rerank", "/v2/rerank")
SCORE = ("/score", "/v1/score")
# An embedder scores too, by similarity.
ROUTES = {"embed": ("/v1/embeddings", *RERANK, *SCORE), "classify": (*RERANK, *SCORE)}


def texts_of(path: str, request: Json) -> list[str]:
    """One for each request to the engine."""
    given = request["documents" if path in RERANK else "text_2" if path in SCORE else "input"]
    return [given] if isinstance(given, str) else list(map(str, given))


def answer(path: str, request: Json, model: str, width: int) -> Json:
    texts = texts_of(path, request)
    tokens = sum(len(text.split()) for text in texts)
    kind, usage = "score" if path in RERANK + SCORE else "embd", {"prompt_tokens": tokens}
    envelope = {
        "id": f"{kind}-{os.urandom(8).hex()}",
        "model": model,
        "usage": usage | {"total_tokens": tokens},
    }
    listing = envelope | {"object": "list", "created": int(time.time())}
    vectors = [_vector(text, width) for text in texts]
    if kind == "embd":
        packed = request.get("encoding_format") == "base64"
        values = [_base64(vector) if packed else vector for vector in vectors]
        return listing | {"data": _items("embedding", values)}
    query = _vector(str(request["query" if path in RERANK else "text_1"]), width)
    scores = [sum(a * b for a, b in zip(query, vector, strict=True)) for vector in vectors]
    if path in SCORE:
        return listing | {"data": _items("score", scores)}
    best_first = sorted(range(len(texts)), key=lambda index: -scores[index])[: request.get("top_n") or None]
    results = [
        {"index": n, "document": {"text": texts[n], "multi_modal": None}, "relevance_score": scores[n]}
        for n in best_first
    ]
    return envelope | {"results": results}


def _items(kind: str, values: list[Any]) -> list[Json]:
    return [{"index": index, "object": kind, kind: value} for index, value in enumerate(values)]


def _vector(text: str, width: int) -> list[float]:
    counts = [0] * width
    for word in re.findall(r"\w+", text.lower()) or [""]:
        counts[zlib.crc32(word.encode()) % width] += 1
    length = math.hypot(*counts)
    return [count / length for count in counts]


def _base64(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
