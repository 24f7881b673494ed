"""Programs that set-up takes from their makers' releases on GitHub."""

import platform
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from lab import tools
from lab.errors import LabError
from lab.paths import TOOLS

PULUMI_VERSION = "3.259.0"
MICROMAMBA_VERSION = "2.3.3-0"
TIMEOUT_SECONDS = 10
IS_ARM = platform.machine() == "aarch64"


def _download(repository: str, tag: str, asset: str, destination: Path) -> None:
    url = f"https://github.com/{repository}/releases/download/{tag}/{asset}"
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, destination.open("wb") as file:
        shutil.copyfileobj(response, file)


def _unpack_programs(repository: str, version: str, asset: str, folder: Path) -> None:
    with tempfile.NamedTemporaryFile(dir=TOOLS) as archive:
        _download(repository, f"v{version}", asset, Path(archive.name))
        with tarfile.open(archive.name) as tar:
            for member in tar:
                program = folder / Path(member.name).name
                if program.name.startswith("pulumi") and (content := tar.extractfile(member)):
                    program.write_bytes(content.read())
                    program.chmod(0o755)


def pulumi(folder: Path) -> None:
    """The CLI and both plugins, or none of them."""
    with tempfile.TemporaryDirectory(dir=TOOLS) as temporary:
        staging = Path(temporary)
        asset = f"pulumi-v{PULUMI_VERSION}-linux-{'arm64' if IS_ARM else 'x64'}.tar.gz"
        _unpack_programs("pulumi/pulumi", PULUMI_VERSION, asset, staging)
        for name, version in tools.plugin_versions().items():
            asset = f"pulumi-resource-{name}-v{version}-linux-{'arm64' if IS_ARM else 'amd64'}.tar.gz"
            _unpack_programs(f"pulumi/pulumi-{name}", version, asset, staging)
        shutil.rmtree(folder, ignore_errors=True)
        staging.rename(folder)


def micromamba() -> Path:
    if found := shutil.which("micromamba"):
        return Path(found)
    program = TOOLS / "micromamba"
    if not program.exists():
        partial = program.with_suffix(".part")
        asset = f"micromamba-linux-{'aarch64' if IS_ARM else '64'}"
        try:
            _download("mamba-org/micromamba-releases", MICROMAMBA_VERSION, asset, partial)
        except OSError as error:
            raise LabError(
                f"Set-up needs micromamba, and cannot download it from GitHub ({error}). "
                "Put micromamba on PATH, then run `make setup` again."
            ) from error
        partial.chmod(0o755)
        partial.rename(program)
    return program
