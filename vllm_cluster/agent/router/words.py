"""Users' text, as HAProxy's config must hold it."""

from __future__ import annotations

import json
import re


def word(text: str | bytes) -> str:
    """Any text as one word of the config, in which nothing has a meaning."""
    data = text.encode() if isinstance(text, str) else text
    return re.sub(rb"[^A-Za-z0-9_./:-]", lambda found: b"\\x%02x" % found[0][0], data).decode()


def json_body(value: object) -> str:
    """Between single quotes, only a single quote has a meaning."""
    text = json.dumps(value, separators=(",", ":")).replace("'", "\\u0027")
    return f"content-type application/json string '{text}'"


def listing(models: list[str]) -> str:
    """The answer to /v1/models."""
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "vllm"} for name in models]
    return f"status 200 {json_body({'object': 'list', 'data': listed})}"


def names_model(model: str) -> str:
    """A test of the parsed body. HAProxy reads `\\u00e9` as one byte."""
    narrow = [model.encode("latin-1")] if max(model) <= "\xff" else []
    return f"var(txn.model) -m str -- {' '.join(map(word, dict.fromkeys([model.encode(), *narrow])))}"
