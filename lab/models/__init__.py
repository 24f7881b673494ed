"""Model folders for lab hosts: true shapes and sizes, in sparse files that take no disk."""

import json
import random
from pathlib import Path, PurePosixPath

from .adapters import install_adapter
from .catalog import MODELS, SMALL, Model
from .shards import write_shard

__all__ = ["MODELS", "SMALL", "Model", "install", "install_adapter", "model_for", "write_shard"]


def model_for(model_path: str) -> Model:
    return MODELS.get(PurePosixPath(model_path).name, SMALL)


def install(destination: Path, model_path: str) -> None:
    """Fill the folder `destination` with the model that the last part of `model_path` names."""
    model = model_for(model_path)
    destination.mkdir(parents=True, exist_ok=True)
    weight_map = {
        f"model.layers.{n}.mlp.down_proj.weight": f"model-{n + 1:05}-of-{model.shards:05}.safetensors"
        for n in range(model.shards)
    }
    size = model.total_bytes // model.shards
    for tensor, shard in weight_map.items():
        content = [] if model.sparse else [random.Random(tensor).randbytes(size)]
        write_shard(destination / shard, size, content, tensor, model.tensor_dtype)

    index = {"metadata": {"total_size": model.total_bytes}, "weight_map": weight_map}
    documents: dict[str, object] = {
        "config.json": model.config,
        "tokenizer_config.json": {
            "tokenizer_class": model.tokenizer_class,
            "chat_template": "{% for message in messages %}{{ message.content }}{% endfor %}",
        },
        "tokenizer.json": {"version": "1.0", "model": {"type": "BPE", "vocab": {}, "merges": []}},
        "model.safetensors.index.json": index,
    }
    if model.ascend_quantized:
        documents["quant_model_description.json"] = {
            "model_quant_type": "W8A8_DYNAMIC",
            **dict.fromkeys(weight_map, "W8A8_DYNAMIC"),
        }
    for name, document in (documents | model.documents).items():
        (destination / name).parent.mkdir(exist_ok=True)
        (destination / name).write_text(json.dumps(document, indent=2) + "\n")
