"""`vllm-cluster kit`."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata, resources
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..agent.driver.packages import sha256_of
from .common import JsonOption, bad_input, load_plan, notes, print_json
from .kit_images import save_images, wanted_images

_FOLDER = "vllm-cluster-kit"
_PULUMI_PROGRAMS = ("pulumi", "pulumi-language-python", "pulumi-language-python-exec")
_PLUGINS = ("command", "docker")


def kit(
    archive: Annotated[Path, typer.Argument(help="The .tar file to write.")] = Path(f"{_FOLDER}.tar"),
    source: Annotated[
        str | None,
        typer.Option(help="vllm-cluster's wheel, folder or git URL. Default: where this one came from."),
    ] = None,
    images: Annotated[
        bool, typer.Option("--images", help="Add the default images of the router and of monitoring.")
    ] = False,
    stack: Annotated[
        str | None,
        typer.Option("--stack", "-s", help="Add this stack's router and monitoring images instead."),
    ] = None,
    architecture: Annotated[
        str | None,
        typer.Option("--arch", help="The servers' processor, amd64 or arm64. Default: this machine's."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Pack the wheels, the Pulumi CLI and both plugins for a site with no internet.

    Run it on a machine with the same system, processor and Python version as the operator's there.
    Images need Docker.

    Example: vllm-cluster kit site.tar --images
    """
    if archive.exists():
        raise bad_input(archive, "exists already. Remove it, or choose another name.")
    wanted = wanted_images(load_plan(stack, offline=True) if stack else None) if images or stack else {}
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, _FOLDER)
        _add_pulumi(root)
        if wanted:
            save_images(root / "images", wanted, architecture)
        pip = [sys.executable, "-m", "pip"]
        _run([*pip, "wheel", "--quiet", "--wheel-dir", f"{root}/wheels", source or _origin()])
        (root / "install.sh").write_text((resources.files(__package__) / "install.sh").read_text())
        (root / "PLATFORM").write_text(f"{sys.platform} {platform.machine()} {sys.version_info[:2]}\n")
        listed = sorted(path for path in root.rglob("*") if path.is_file())
        (root / "SHA256SUMS").write_text(
            "".join(f"{sha256_of(path)}  {path.relative_to(root)}\n" for path in listed)
        )
        with tarfile.open(archive, "x") as packed:
            packed.add(root, _FOLDER)
    checksum = sha256_of(archive)
    if as_json:
        print_json({"archive": str(archive), "sha256": checksum})
    else:
        print(f"{checksum}  {archive}")
    notes.print(f"At the site: tar xf {archive.name} && sh {_FOLDER}/install.sh")
    for section in wanted:
        notes.print(f"Copy images/{section}.tar from there to a host, and name it in {section}.archive.")


def _add_pulumi(root: Path) -> None:
    cli = shutil.which("pulumi")
    if cli is None:
        raise bad_input("pulumi", "not on PATH. Install the version that the site should use.")
    (root / "bin").mkdir(parents=True)
    for name in _PULUMI_PROGRAMS:
        shutil.copy(Path(cli).resolve().with_name(name), root / "bin")
    installed = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi") / "plugins"
    for name in _PLUGINS:
        version = metadata.version(f"pulumi-{name}")
        folder = f"resource-{name}-v{version}"
        if not (installed / folder).is_dir():
            _run([cli, "plugin", "install", "resource", name, version])
        shutil.copytree(installed / folder, root / "plugins" / folder)


def _origin() -> str:
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "pyproject.toml").is_file():
        return str(checkout)
    record = json.loads(metadata.distribution("vllm-cluster").read_text("direct_url.json") or "{}")
    if "url" not in record:
        # Only an install from an index leaves no record.
        return f"vllm-cluster=={__version__}"
    pinned = record.get("vcs_info")
    return f"{pinned['vcs']}+{record['url']}@{pinned['commit_id']}" if pinned else str(record["url"])


def _run(argv: list[str]) -> None:
    if subprocess.run(argv, stdout=sys.stderr).returncode:
        raise bad_input(" ".join(argv[:4]), "failed, as it says above. Making a kit needs the internet.")
