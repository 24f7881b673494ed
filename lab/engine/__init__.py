"""A quick stand-in for vLLM and Ray that forms a real group over the network and fails as they do.

The container's environment steers it:

    LAB_PLATFORM               nvidia, ascend or cpu
    LAB_VLLM_VERSION           decides the flags and architectures that exist
    LAB_START_SECONDS          time to load the weights (2)
    LAB_FIRST_REQUEST_SECONDS  extra time for the first request (0)
    LAB_TOKEN_SECONDS          time for each token (0.005)
    LAB_FAIL_START             oom, crash or stall
    LAB_HANDSHAKE_SECONDS      how long a headless node waits for its head (300)
    LAB_RAY_TIMEOUT_SECONDS    how long Ray bears a silent node (60)
    LAB_ORPHAN                 when set, the engine core outlives a killed parent and keeps its cards

A prompt that begins `prefill N` takes N seconds before its first token.
"""

from pathlib import Path

from lab.disk import write
from lab.hardware.files import copy_emulators, launcher

LIBRARY = "/opt/engine"
EMULATED = "lab.engine.emulated"

# The import paths of the real packages that other programs rely on.
VLLM_MODULES = {
    "vllm/__init__.py": f"from {EMULATED}.settings import VERSION as __version__\n",
    "vllm/version.py": "from vllm import __version__\n",
    "vllm/utils/__init__.py": f"from {EMULATED}.arguments import FlexibleArgumentParser\n",
    "vllm/utils/argparse_utils.py": "from vllm.utils import FlexibleArgumentParser\n",
    "vllm/entrypoints/__init__.py": "",
    "vllm/entrypoints/openai/__init__.py": "",
    "vllm/entrypoints/openai/cli_args.py": f"from {EMULATED}.arguments import make_arg_parser\n",
    "vllm/model_executor/__init__.py": "",
    "vllm/model_executor/models/__init__.py": f"from {EMULATED}.weights import ModelRegistry\n",
}
RAY_MODULE = f"from {EMULATED}.ray_client import __version__, cluster_resources, init, nodes, shutdown\n"


def install(image_root: Path, version: str = "0.18.0", ray: bool = True) -> None:
    """Add the engine to an image's tree. `version` goes into the package metadata."""
    for part in ("engine", "hardware"):
        copy_emulators(image_root, LIBRARY, part)
    for path, source in VLLM_MODULES.items():
        write(image_root, f"{LIBRARY}/{path}", source)
    _add_command(image_root, "vllm", version)
    if ray:
        write(image_root, f"{LIBRARY}/ray/__init__.py", RAY_MODULE)
        _add_command(image_root, "ray", "2.48.0")
    nvidia_smi = launcher(LIBRARY, "lab.hardware.emulated.nvidia_smi")
    write(image_root, "/usr/local/bin/nvidia-smi", nvidia_smi, 0o755)


def _add_command(image_root: Path, name: str, version: str) -> None:
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    write(image_root, f"{LIBRARY}/{name}-{version}.dist-info/METADATA", metadata)
    write(image_root, f"/usr/local/bin/{name}", launcher(LIBRARY, f"{EMULATED}.{name}_cli"), 0o755)
