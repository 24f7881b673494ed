"""Skeleton images of a few kilobytes. A host's runc lends them their programs when a container starts."""

import hashlib
import io
import json
import platform as machine
import re
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from lab import disk
from lab.engine import install as install_emulated_engine
from lab.errors import LabError
from lab.paths import LAB, REAL_VLLM, SYSTEM_PATH
from lab.prefill_decode import SMG
from lab.versions import install as versions

FOLDERS = ["usr/local/bin", "usr/local/lib", "etc", "root", "home", "opt", "run", "tmp", "var/tmp"]
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
REAL_ENVIRONMENT = {
    # All hosts share the machine's few cores.
    "OMP_NUM_THREADS": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "DO_NOT_TRACK": "1",
}


def build(archive: Path, name: str, platform: str, engine: str, variant: str = "") -> Path:
    """Write an archive for `docker load`. The same arguments give the same image id."""
    environment = _environment(name, platform) | (_real_environment(name) if engine == "real" else {})
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        _write_skeleton(root, platform)
        disk.write(root, "etc/lab-image", variant)
        if engine == "real":
            shutil.copytree(LAB / "realimage", root, dirs_exist_ok=True)
        else:
            install_emulated_engine(root, environment["LAB_VLLM_VERSION"])
        _write_archive(archive, name, _layer(root), environment)
    return archive


def build_plain(archive: Path, name: str, variant: str = "", settings: dict[str, Any] | None = None) -> Path:
    """An image without an engine, such as a router's. It has the host's HAProxy and keepalived, and smg."""
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        _write_skeleton(root, "cpu")
        disk.write(root, "etc/lab-image", name + variant)
        environment = {"PATH": SYSTEM_PATH, "LAB_SMG": str(SMG), "PYTHONPATH": str(SMG)}
        _write_archive(archive, name, _layer(root), environment, settings)
    return archive


def _version_in(name: str) -> str | None:
    tag = re.search(r":v?(\d+\.\d+\.\d+(?:rc\d+)?)[^/]*$", name)
    return tag[1] if tag else versions.NEWEST if name.endswith(":latest") else None


def _real_environment(name: str) -> dict[str, str]:
    """The tag picks the vLLM. One without a version gets that of `make setup`."""
    version = (_version_in(name) or "").partition("rc")[0]
    prefix = versions.prefix(version) if version else REAL_VLLM
    if not (prefix / "bin/vllm").exists():
        raise LabError(
            f"{name} names vLLM {version}, which is not installed. "
            f"`make test-versions` installs {', '.join(versions.VERSIONS)}."
        )
    paths = {"PATH": f"/usr/local/bin:{prefix}/bin:/usr/sbin:/usr/bin", "LAB_REAL_VLLM": str(prefix)}
    return REAL_ENVIRONMENT | paths | versions.environment(version)


def _environment(name: str, platform: str) -> dict[str, str]:
    version = _version_in(name) or "0.18.0"
    environment = {"PATH": SYSTEM_PATH, "PYTHONPATH": "/opt/engine", "LANG": "C.UTF-8"}
    environment |= {"LAB_PLATFORM": platform, "LAB_VLLM_VERSION": version}
    if platform == "nvidia":
        environment["CUDA_VERSION"] = "12.1.0" if version == "0.7.2" else "13.0.1"
    return environment


def _write_skeleton(root: Path, platform: str) -> None:
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "var/tmp"):
        (root / folder).chmod(0o1777)
    for folder in ("bin", "lib", "lib64"):
        (root / folder).symlink_to(f"usr/{folder}")
    (root / "sbin").mkdir()  # no link into the read-only /usr, because Docker mounts its init here
    (root / "sbin/ldconfig").symlink_to("/usr/sbin/ldconfig")
    disk.write(root, "etc/passwd", "root:x:0:0:root:/root:/bin/bash\n")
    disk.write(root, "etc/group", "root:x:0:\n")
    if platform == "ascend":  # as in the vendor's images, only an interactive shell knows where CANN is
        disk.write(
            root, "root/.bashrc", "export ASCEND_TOOLKIT_HOME=/usr/local/Ascend/ascend-toolkit/latest\n"
        )


def _layer(root: Path) -> bytes:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        member.mtime = member.uid = member.gid = 0
        member.uname = member.gname = ""
        return None if member.name.endswith("__pycache__") else member

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for entry in sorted(root.iterdir()):
            tar.add(entry, entry.name, filter=anonymous)
    return layer.getvalue()


def _tags(name: str) -> list[str]:
    if re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", name):
        return []
    name = name.partition("@")[0]
    return [name if ":" in name.rpartition("/")[2] else f"{name}:latest"]


def _write_archive(
    archive: Path,
    name: str,
    layer: bytes,
    environment: dict[str, str],
    settings: dict[str, Any] | None = None,
) -> None:
    variables = [f"{key}={value}" for key, value in environment.items()]
    config = {
        "architecture": ARCHITECTURES[machine.machine()],
        "os": "linux",
        "created": "2025-01-01T00:00:00Z",
        "config": {"Env": variables, "Cmd": ["bash"]} | (settings or {}),
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": _tags(name), "Layers": ["layer.tar"]}]
    files = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with tarfile.open(archive, "w") as tar:
        for filename, content in (files | {"layer.tar": layer}).items():
            member = tarfile.TarInfo(filename)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
