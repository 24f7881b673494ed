"""Flags that follow from a model's files and the image's vLLM. Only a host knows those, so no plan does."""

from __future__ import annotations

from pathlib import Path

from ...contract.launch import Flags, Model
from . import tasks
from .model_files import adapter_rank, document
from .vllm_versions import DEFAULT_LORA_RANK, embedding_flag, lora_rank_for


def needed_flags(model: Model, flags: Flags, vllm: str | None) -> Flags:
    """None of them is in `flags` already."""
    needed: Flags = {}
    if model.task == "embed" and not {"runner", "task"} & set(flags) and _may_generate(model, flags):
        needed.update(embedding_flag(vllm))
    highest = max((adapter_rank(adapter.path) or 0 for adapter in model.adapters), default=0)
    if highest > DEFAULT_LORA_RANK and "max-lora-rank" not in flags:
        needed["max-lora-rank"] = lora_rank_for(highest) or highest
    return needed


def _may_generate(model: Model, flags: Flags) -> bool:
    folder = Path(model.served_path)
    config = document(folder / "config.json")
    pools = tasks.pooling_file(folder) is not None
    found = tasks.recognise(config if isinstance(config, dict) else {}, pools, flags)
    # Some versions go on to generate despite `convert`, unless they are told the runner too.
    return found is None or found.task == "generate" or found.by_flag
