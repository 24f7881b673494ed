"""Reads the small JSON files of a model or an adapter."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

ADAPTER_CONFIG = "adapter_config.json"


def document(path: Path) -> Any:
    """None if it is missing or broken."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def adapter_rank(path: str) -> int | None:
    """The highest that any of its layers has. None unless it is a LoRA adapter."""
    config = document(Path(path, ADAPTER_CONFIG))
    if not isinstance(config, dict) or type(config.get("r")) is not int:
        return None
    pattern = config.get("rank_pattern")
    ranks = [config["r"], *(pattern.values() if isinstance(pattern, dict) else [])]
    return max(rank for rank in ranks if type(rank) is int)
