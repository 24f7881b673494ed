"""`--lora-modules`, which the API server loads before it listens."""

import json
import os

from . import log
from .errors import EngineError
from .layout import Layout
from .weights import check_shard, document


def load_adapters(layout: Layout) -> dict[str, str]:
    """Their paths by name."""
    adapters = dict(map(_module, layout.options.get("lora_modules", [])))
    limit = layout.options.get("max_lora_rank", 16)
    for name, path in adapters.items():
        config = document(path, "adapter_config.json")
        if not layout.options.get("enable_lora"):
            raise EngineError("RuntimeError: LoRA is not enabled. Use --enable-lora to enable LoRA.")
        if not config:
            raise EngineError(f"ValueError: Loading lora {name} failed: No adapter found for {path}")
        if config["r"] > limit:
            raise EngineError(f"ValueError: LoRA rank {config['r']} is greater than max_lora_rank {limit}.")
        check_shard(os.path.join(path, "adapter_model.safetensors"))
        log.info("serving.py:226", f"Loaded new LoRA adapter: name '{name}', path '{path}'")
    return adapters


def _module(word: str) -> tuple[str, str]:
    if "=" in word and "," not in word:
        name, path = word.split("=", 1)
        return name, path
    module = json.loads(word)
    return module["name"], module["path"]
