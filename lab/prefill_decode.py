"""What prefill and decode need in the lab: the real smg, and NIXL for the real engine."""

import shutil
from pathlib import Path

from lab.installing import once, run
from lab.paths import HOST_PYTHON, LOCKS, REAL_VLLM, TOOLS

SMG = TOOLS / "smg"
# Off the engine's path, so that only one with a connector pays for loading it.
NIXL = REAL_VLLM / "nixl"
_PRELOAD = """\
# NIXL's protobuf must be loaded before that of conda-forge's torch, or its import crashes.
import ctypes

ctypes.CDLL({library!r})
"""


def install() -> None:
    once("smg", "smg", lambda: _unpack(SMG, HOST_PYTHON, "smg.txt"))
    if not (NIXL / "sitecustomize.py").exists():
        (TOOLS / "nixl.done").unlink(missing_ok=True)
    once("nixl", "NIXL", _install_nixl)


def _install_nixl() -> None:
    _unpack(NIXL, REAL_VLLM / "bin/python", "nixl.txt")
    library = next(NIXL.rglob("libnixl.so"))
    (NIXL / "sitecustomize.py").write_text(_PRELOAD.format(library=str(library)))


def _unpack(folder: Path, python: Path, lock: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    options: list[str | Path] = ["--quiet", "--compile-bytecode", "--no-deps", "--python", python]
    run(REAL_VLLM / "bin/uv", "pip", "install", *options, "--target", folder, "--requirement", LOCKS / lock)
