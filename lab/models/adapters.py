"""A LoRA adapter in PEFT's layout, with random weights. Real vLLM loads it."""

import json
import random
import struct
from pathlib import Path


def install_adapter(destination: Path, hidden: int, rank: int = 8) -> None:
    """It changes the first layer's queries of a Llama model whose hidden size is `hidden`."""
    destination.mkdir(parents=True, exist_ok=True)
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "target_modules": ["q_proj"], "bias": "none"}
    (destination / "adapter_config.json").write_text(json.dumps(config | {"r": rank, "lora_alpha": rank}))
    layer, size = "base_model.model.model.layers.0.self_attn.q_proj", 4 * hidden * rank
    tensors = {
        f"{layer}.lora_A.weight": {"dtype": "F32", "shape": [rank, hidden], "data_offsets": [0, size]},
        f"{layer}.lora_B.weight": {"dtype": "F32", "shape": [hidden, rank], "data_offsets": [size, 2 * size]},
    }
    header, numbers = json.dumps(tensors).encode(), random.Random(destination.name)
    header += b" " * (-len(header) % 8)
    data = b"".join(struct.pack("<f", numbers.gauss(0, 0.05)) for _ in range(2 * hidden * rank))
    (destination / "adapter_model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)
