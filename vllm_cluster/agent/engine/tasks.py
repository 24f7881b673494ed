"""What vLLM will make of a model, by its flags and files. It answers only where it is sure."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ...contract.launch import Flags
from ...contract.preflight import ModelConfig
from .model_files import document
from .patches import merge_patch

CLASSIFY = "classify"
POOLING = "pooling"
"""Some task other than generating."""

# Other names that end in Model, such as ChatGLMModel, may generate text.
ENCODERS = ("Bert", "Roberta", "XLMRoberta", "ModernBert", "NomicBert", "GteNew", "MPNet", "DistilBert")
_WITHOUT_HEAD = (*ENCODERS, "Gte", "Llama", "Mistral", "Qwen2", "Qwen3", "Gemma2", "Gemma3Text")
_EMBEDDERS = {f"{family}Model" for family in _WITHOUT_HEAD} | {f"{name}ForMaskedLM" for name in ENCODERS}
_GENERATORS = ("ForCausalLM", "ForConditionalGeneration", "ChatModel", "LMHeadModel")
_BY_FLAG = {
    ("runner", "generate"): "generate",
    ("task", "generate"): "generate",
    ("task", "embed"): "embed",
    ("task", "embedding"): "embed",
    ("task", "score"): "rerank",
    ("task", "classify"): CLASSIFY,
    ("convert", "embed"): "embed",
    ("convert", "classify"): CLASSIFY,
}
# These name files that may say anything.
_OPAQUE_FLAGS = ("config", "hf-config-path")


class Found(NamedTuple):
    task: str
    """A value of model.task, CLASSIFY or POOLING."""
    evidence: str
    by_flag: bool = False


def pooling_file(folder: Path) -> str | None:
    """Where a sentence-transformers model says how its tokens become one vector."""
    modules = document(folder / "modules.json")
    for module in modules if isinstance(modules, list) else []:
        kind = str(module.get("type")) if isinstance(module, dict) else ""
        if kind.startswith("sentence_transformers.") and kind.endswith(".Pooling"):
            return f"{module.get('path')}/config.json"
    return None


def recognise(config: ModelConfig, pools: bool, flags: Flags) -> Found | None:
    """`pools` says whether the model has a `pooling_file`."""
    overrides = flags.get("hf-overrides")
    config = merge_patch(config, overrides if isinstance(overrides, dict) else {})
    found = _by_flags(flags)
    if found is None and not any(flag in flags for flag in _OPAQUE_FLAGS):
        found = _by_files(config, pools)
    if flags.get("runner") == "pooling" and (found is None or found.task == "generate"):
        return Found("embed" if found else POOLING, "serve.args has `runner: pooling`", True)
    return found._replace(task="rerank") if found and found.task == CLASSIFY and _scores(config) else found


def _by_flags(flags: Flags) -> Found | None:
    for (flag, value), task in _BY_FLAG.items():
        if flags.get(flag) == value:
            return Found(task, f"serve.args has `{flag}: {value}`", True)
    return None


def _by_files(config: ModelConfig, pools: bool) -> Found | None:
    names = config.get("architectures")
    name = str(names[0]) if isinstance(names, list) and len(names) == 1 else ""
    evidence = f"its architecture is {name}"
    if name.endswith("ForSequenceClassification"):
        return Found(CLASSIFY, evidence)
    if pools:
        return Found("embed", "its modules.json has a pooling step")
    if name in _EMBEDDERS:
        return Found("embed", evidence)
    return Found("generate", evidence) if name.endswith(_GENERATORS) else None


def _scores(config: ModelConfig) -> bool:
    """vLLM reranks only with a classifier that has one label."""
    labels = config.get("id2label")
    count = config.get("num_labels") or (len(labels) if isinstance(labels, dict) else 1)
    return count == 1 or "classifier_from_token" in config
