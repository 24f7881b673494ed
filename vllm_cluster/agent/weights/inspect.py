"""Whether a model can be loaded, judged from names, sizes and headers alone."""

from __future__ import annotations

import json
import os
import re

from ...contract.transfer import Manifest
from ..engine.model_files import ADAPTER_CONFIG

# The engine loads the first of these formats that it finds, so damage to the others does not matter.
WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".gguf")
_COMPANION_SUFFIXES = (".json", ".model", ".tiktoken", ".txt", ".jinja", ".py")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin", "adapter_model.pt")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_SHARD = re.compile(r"(.*)-(\d+)-of-(\d+)(\.\w+)")
_MAX_HEADER = 100_000_000
_ZIP_TAIL = 66_000
_PAGE = 4096


def problems(path: str, listed: Manifest | None = None) -> list[str]:
    """Each as a sentence without its full stop. None means that the model is whole.

    `listed` are files that were just found in it, so that their sizes need not be asked again.
    """
    try:
        if os.path.isfile(path):
            return _damaged([path])
        names = sorted(name for name in os.listdir(path) if not name.startswith("."))
    except FileNotFoundError:
        return [f"{path} does not exist"]
    except OSError as error:
        return [f"{path} cannot be read ({error.strerror})"]
    suffix = next((end for end in WEIGHT_SUFFIXES if any(name.endswith(end) for name in names)), None)
    if suffix is None:
        snapshots = " (name one of the folders in its `snapshots`)" if "snapshots" in names else ""
        return [f"{path} holds no weights{snapshots}"]
    missing = _missing_shards(path, names, suffix)
    if suffix != ".gguf" and not {"config.json", "params.json"} & set(names):
        missing.append("config.json")
    folder, loaded = os.path.join(path, ""), (suffix, *_COMPANION_SUFFIXES)
    found = [f"{folder}{name} is missing" for name in missing]
    for name in (name for name in names if name.endswith(loaded)):
        entry = listed and listed.get(name)
        fault = _damage_of_size(folder + name, entry.size) if entry else damage(folder + name)
        if fault:
            found.append(f"{folder}{name} {fault}")
    return found


def adapter_problems(path: str) -> list[str]:
    """As `problems`, for a LoRA adapter."""
    try:
        names = os.listdir(path)
    except FileNotFoundError:
        return [f"{path} does not exist"]
    except OSError as error:
        return [f"{path} cannot be read ({error.strerror})"]
    needed = [ADAPTER_CONFIG, next((name for name in _ADAPTER_WEIGHTS if name in names), _ADAPTER_WEIGHTS[0])]
    missing = [f"{path}/{name} is missing" for name in needed if name not in names]
    return missing + _damaged([f"{path}/{name}" for name in needed])


def damage(file: str) -> str | None:
    """What is wrong with one file, as the rest of a sentence that starts with its name."""
    if os.path.islink(file) and not os.path.exists(file):
        return f"is a dangling link to {os.readlink(file)}"
    return _damage_of_size(file, os.path.getsize(file)) if os.path.isfile(file) else None


def _damage_of_size(file: str, size: int) -> str | None:
    try:
        descriptor = os.open(file, os.O_RDONLY)
        try:
            return _damage_within(file, descriptor, size)
        finally:
            os.close(descriptor)
    except OSError as error:
        return f"cannot be read ({error.strerror})"


def _damaged(files: list[str]) -> list[str]:
    return [f"{file} {found}" for file, found in zip(files, map(damage, files)) if found]


def _damage_within(name: str, descriptor: int, size: int) -> str | None:
    start = os.pread(descriptor, _PAGE, 0)
    if start.startswith(_LFS_POINTER):
        return "is a Git LFS pointer (`git lfs pull` fetches its content)"
    if size == 0 and name.endswith((*WEIGHT_SUFFIXES, ".json")):
        return "is empty"
    if name.endswith(".safetensors"):
        return _safetensors_damage(descriptor, size, start)
    if name.endswith(WEIGHT_SUFFIXES) and start.startswith(b"PK\3\4"):
        tail = os.pread(descriptor, _ZIP_TAIL, max(0, size - _ZIP_TAIL))
        return None if b"PK\5\6" in tail else "is truncated"
    if name.endswith(("/config.json", f"/{ADAPTER_CONFIG}", ".index.json")):
        try:
            json.loads(os.pread(descriptor, size, 0))
        except ValueError:
            return "is not valid JSON"
    return None


def _safetensors_damage(descriptor: int, size: int, start: bytes) -> str | None:
    header_size = int.from_bytes(start[:8], "little")
    if header_size > _MAX_HEADER:
        return "has a damaged header"
    if size < 8 + header_size:
        return "is truncated within its header"
    try:
        text = (
            start[8 : 8 + header_size]
            if 8 + header_size <= len(start)
            else os.pread(descriptor, header_size, 8)
        )
        header = json.loads(text.decode())
        ends = [tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__"]
        expected = 8 + header_size + max(ends, default=0)
    except (ValueError, LookupError, TypeError, AttributeError):
        return "has a damaged header"
    if size == expected:
        return None
    return f"is {'truncated' if size < expected else 'too long'} ({size} bytes, not {expected})"


def _missing_shards(path: str, names: list[str], suffix: str) -> list[str]:
    indexes = [_indexed(os.path.join(path, name)) for name in names if name.endswith(f"{suffix}.index.json")]
    # Converted models often keep the original's index, which names none of their files.
    listed = {shard for shards in indexes if shards & set(names) for shard in shards}
    wanted = listed or _numbered([name for name in names if name.endswith(suffix)])
    return sorted(shard for shard in wanted if not os.path.lexists(os.path.join(path, shard)))


def _indexed(index: str) -> set[str]:
    try:
        with open(index, "rb") as file:
            return set(map(str, json.load(file)["weight_map"].values()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()


def _numbered(names: list[str]) -> set[str]:
    """All of the series that names such as `model-00002-of-00004.safetensors` belong to."""
    series = {(part[1], len(part[2]), part[3], part[4]) for part in map(_SHARD.fullmatch, names) if part}
    wanted = set()
    for stem, width, total, suffix in series:
        shards = [
            f"{stem}-{number:0{width}}-of-{total}{suffix}" for number in range(min(int(total), 9999) + 1)
        ]
        # A series that starts at 0 may end at its total, or one before.
        wanted.update(shards[:-1] if shards[0] in names else shards[1:])
    return wanted
