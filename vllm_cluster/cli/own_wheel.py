"""This very vllm-cluster as a wheel. A project carries it, since its source may lie on one machine only."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from importlib import metadata, util
from pathlib import Path

from .. import __version__

NAME = f"vllm_cluster-{__version__}-py3-none-any.whl"
_PACKAGES = ("vllm_cluster", "pulumi_vllm_cluster")
_INFO = f"vllm_cluster-{__version__}.dist-info"
_KEPT = ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE")


def pack() -> bytes | None:
    """From the installed files, so it needs no network. None in a clone that has not been installed."""
    installed = next(iter(metadata.distributions(name="vllm-cluster")), None)
    if installed is None:
        return None
    files = {name: content for package in _PACKAGES for name, content in _files_of(package)}
    files |= {f"{_INFO}/{name}": text.encode() for name in _KEPT if (text := installed.read_text(name))}
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{_INFO}/RECORD"] = "".join([*rows, f"{_INFO}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return packed.getvalue()


def _files_of(package: str) -> Iterator[tuple[str, bytes]]:
    spec = util.find_spec(package)
    assert spec and spec.origin
    root = Path(spec.origin).parent
    for path in sorted(root.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            yield f"{package}/{path.relative_to(root).as_posix()}", path.read_bytes()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
