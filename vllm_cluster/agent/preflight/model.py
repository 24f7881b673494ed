"""What a model's folder holds, with the stack's patches applied."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ...contract.findings import Finding
from ...contract.preflight import ModelConfig, ModelFolder
from ..engine.model_files import adapter_rank
from ..engine.patches import merge_patch
from ..engine.tasks import pooling_file
from ..host.shell import run
from ..report import Refusal
from ..weights.record import root_of

_JUDGED = ("config.json", "tokenizer_config.json")
_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")


def read(path: str, patches: dict[str, ModelConfig]) -> ModelFolder:
    folder = Path(root_of(path))
    try:
        files = [os.path.basename(path)] if os.path.isfile(path) else sorted(os.listdir(path))
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}. Check model.path.") from None
    documents, findings = {}, []
    for name in sorted({*_JUDGED, *patches}):
        if name in files:
            try:
                documents[name] = merge_patch(_document(folder / name), patches.get(name, {}))
            except (OSError, ValueError) as error:
                findings.append(Finding("model-config", f"cannot read {folder / name}: {error}. Restore it."))
        elif name in patches:
            present = ", ".join(file for file in files if file.endswith(".json")) or "none"
            fault = f"model.patches edits {name}, which {path} lacks"
            advice = f"Name one of its JSON files ({present}), or remove it."
            findings.append(Finding("patch", f"{fault}. {advice}"))
    if run(["stat", "--file-system", "--format", "%T", "--", path]).stdout.strip() in ("tmpfs", "ramfs"):
        fault = f"{path} is in memory (tmpfs): it takes RAM, and a reboot empties it"
        findings.append(Finding("weights-tmpfs", f"{fault}. Move it to a disk.", "warning"))
    config, tokenizer = (documents.get(name) for name in _JUDGED)
    # With an auto_map, the model brings the class's code itself.
    named = tokenizer.get("tokenizer_class") if tokenizer and not tokenizer.get("auto_map") else None
    pooling, size = pooling_file(folder), _weight_bytes(folder, files)
    return ModelFolder(config, named, files, size, findings, bool(pooling), _lacks(folder, pooling))


def adapter_ranks(paths: dict[str, str]) -> dict[str, int | None]:
    return {name: adapter_rank(path) for name, path in paths.items()}


def _lacks(folder: Path, pooling: str | None) -> str | None:
    if pooling:
        return None if (folder / pooling).is_file() else pooling
    return "modules.json" if (folder / "1_Pooling").is_dir() else None


def _document(path: Path) -> ModelConfig:
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict):
        raise ValueError("it is not a JSON object")
    return document


def _weight_bytes(folder: Path, files: list[str]) -> int | None:
    """The index says which files are loaded: a folder may hold the weights in two formats."""
    shards = {name for name in files if name.endswith(".safetensors")}
    try:
        index = next((name for name in _INDEXES if name in files), None) or next(
            (name for name in files if name.endswith(".safetensors.index.json")), None
        )
        if index:
            shards = set(_document(folder / index)["weight_map"].values())
        return sum((folder / name).stat().st_size for name in shards) or None
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
