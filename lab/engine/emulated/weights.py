"""Reads a model's folder, and fails on it where the real loader does."""

import json
import os
import struct
import time
from typing import Any

from . import log, threads
from .errors import EngineError
from .layout import Layout
from .settings import PLATFORM, seconds, since


class ModelRegistry:
    @staticmethod
    def get_supported_archs() -> list[str]:
        families = {"Llama": "0", "Mistral": "0", "Mixtral": "0", "Qwen2": "0", "Qwen2Moe": "0"}
        families |= {"DeepseekV2": "0", "DeepseekV3": "0", "Qwen3": "0.8.4", "Qwen3Moe": "0.8.4"}
        names = [f"{family}ForCausalLM" for family, first in families.items() if since(first)]
        for family in ("Bert", "XLMRoberta"):
            names += [f"{family}Model", f"{family}ForSequenceClassification"]
        qwen35 = ["Qwen3_5ForConditionalGeneration", "Qwen3_5MoeForConditionalGeneration"]
        return names + (qwen35 if since("0.17.0") else [])


def check_config(layout: Layout) -> int:
    """Refuse a model that these arguments cannot serve. Returns the context length."""
    config = document(layout.model, "config.json")
    if not config:
        raise EngineError(
            f"OSError: Repo id must be in the form 'repo_name' or 'namespace/repo_name': '{layout.model}'. "
            "Use `repo_type` argument if needed."
        )
    config |= layout.options.get("hf_overrides", {})
    names = config.get("architectures", [])
    if not set(names) & set(ModelRegistry.get_supported_archs()):
        raise EngineError(f"ValueError: Model architectures {names} are not supported for now.")
    log.info("model.py:533", f"Resolved architecture: {names[0]}")
    config |= config.get("text_config", {})
    if config["num_attention_heads"] % layout.tensor:
        raise EngineError(
            f"Value error, Total number of attention heads ({config['num_attention_heads']}) must be "
            f"divisible by tensor parallel size ({layout.tensor})."
        )
    tokenizer = document(layout.options.get("tokenizer", layout.model), "tokenizer_config.json")
    if tokenizer.get("tokenizer_class") == "TokenizersBackend":
        raise EngineError(
            "ValueError: Tokenizer class TokenizersBackend does not exist or is not currently imported."
        )
    dtype = config.get("torch_dtype") if layout.options["dtype"] == "auto" else layout.options["dtype"]
    if PLATFORM == "ascend" and layout.options.get("quantization") == "ascend" and dtype == "float16":
        raise EngineError(
            "RuntimeError: call aclnnQuantMatmulWeightNz failed, error code is 161002\n"
            "AclNN_Parameter_Error(EZ1001): Tensor scale not implemented for DT_FLOAT16, should be in dtype "
            "support list [DT_UINT64,DT_BFLOAT16,DT_INT64,DT_FLOAT,]."
        )
    trained = document(layout.model, "sentence_bert_config.json").get("max_seq_length")
    return _context_length(layout, trained or config.get("max_position_embeddings", 2048))


def task_of(layout: Layout) -> str:
    """generate, embed or classify, as ModelConfig resolves `--runner auto` and `--convert auto`."""
    options = layout.options
    name = (document(layout.model, "config.json") | options.get("hf_overrides", {}))["architectures"][0]
    asked = str(options.get("task", options.get("convert")))
    if "generate" in (options.get("runner"), asked):
        return "generate"
    if asked in ("embed", "classify", "score"):
        return asked.replace("score", "classify")
    if name.endswith("ForSequenceClassification"):
        return "classify"
    pools = os.path.exists(os.path.join(layout.model, "modules.json"))
    return "embed" if pools or options.get("runner") == "pooling" or name.endswith("Model") else "generate"


def load(layout: Layout) -> None:
    log.info("gpu_model_runner.py:4481", f"Starting to load model {layout.model}...")
    shards = [] if layout.options.get("load_format") == "dummy" else _shards(layout.model)
    duration, failure = seconds("LAB_START_SECONDS", 2), os.environ.get("LAB_FAIL_START")
    for done, shard in enumerate(shards):
        _progress(done, len(shards), duration)
        if done == len(shards) // 2 and failure == "stall":
            threads.hang()
        check_shard(os.path.join(layout.model, shard))
        time.sleep(duration / len(shards))
    if failure == "oom":
        kind = "NPU" if PLATFORM == "ascend" else "CUDA"
        raise EngineError(f"torch.OutOfMemoryError: {kind} out of memory. Tried to allocate 1.75 GiB.")
    if shards:
        _progress(len(shards), len(shards), duration)
    if since("0.8.0"):
        log.info("default_loader.py:384", f"Loading weights took {duration:.2f} seconds")
    else:
        log.info("model_runner.py:1115", "Loading model weights took 0.2550 GB")


def _context_length(layout: Layout, longest: int) -> int:
    wanted: int = layout.options.get("max_model_len", -1)
    if wanted > longest and os.environ.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN") != "1":
        raise EngineError(
            f"Value error, User-specified max_model_len ({wanted}) is greater than the derived max_model_len "
            f"(max_position_embeddings={longest} or model_max_length=None in model's config.json)."
        )
    length = wanted if wanted > 0 else longest
    log.info("model.py:1582", f"Using max model len {length}")
    return length


def _shards(folder: str) -> list[str]:
    indexed = set(document(folder, "model.safetensors.index.json").get("weight_map", {}).values())
    names = os.listdir(folder) if os.path.isdir(folder) else []
    shards = sorted(indexed or (name for name in names if name.endswith(".safetensors")))
    if not shards:
        raise EngineError(f"RuntimeError: Cannot find any model weights with `{folder}`")
    return shards


def check_shard(path: str) -> None:
    broken = "safetensors_rust.SafetensorError: Error while deserializing header: "
    try:
        with open(path, "rb") as shard:
            (length,) = struct.unpack("<Q", shard.read(8))
            header = json.loads(shard.read(min(length, 1 << 24)))
    except OSError as error:
        raise EngineError(f"{type(error).__name__}: {error.strerror}: {path}") from error
    except (struct.error, ValueError) as error:
        raise EngineError(broken + "InvalidHeaderDeserialization") from error
    end = max(
        (entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"), default=0
    )
    if os.path.getsize(path) != 8 + length + end:
        raise EngineError(broken + "MetadataIncompleteBuffer")


def _progress(done: int, total: int, duration: float) -> None:
    def clock(shards: int) -> str:
        return time.strftime("%M:%S", time.gmtime(duration * shards / total))

    timing = f"{clock(done)}<{clock(total - done)}, {duration / total:5.2f}s/it" if done else "00:00<?, ?it/s"
    log.raw(
        f"Loading safetensors checkpoint shards: {100 * done // total:3}% Completed | "
        f"{done}/{total} [{timing}]"
    )


def document(folder: str, name: str) -> dict[str, Any]:
    try:
        with open(os.path.join(folder, name)) as file:
            return dict(json.load(file))
    except OSError:
        return {}
    except ValueError as error:
        raise EngineError(f"OSError: The config file at '{folder}/{name}' is not valid JSON.") from error
