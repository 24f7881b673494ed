"""Which Pulumi CLI and plugins the lab uses: those in LAB_TOOLS, else Pulumi's downloads, else fallbacks."""

import functools
import os
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from lab.commands import capture
from lab.errors import LabError
from lab.paths import TOOLS

OFFICIAL = TOOLS / "pulumi"
CONDA = TOOLS / "pulumi-conda"


@dataclass(frozen=True)
class Tools:
    cli: Path
    plugins: dict[str, Path] | None  # None: the lab's stand-ins


def plugin_versions() -> dict[str, str]:
    """A plugin must be as new as the SDK that asks for it."""
    return {name: metadata.version(f"pulumi_{name}") for name in ("command", "docker")}


def _folders() -> list[Path]:
    named = os.environ.get("LAB_TOOLS")
    if named and not Path(named).is_dir():
        raise LabError(f"LAB_TOOLS names {named}, which is not a folder. Correct it or unset it.")
    return [Path(named).resolve(), OFFICIAL] if named else [OFFICIAL]


def find_cli() -> Path | None:
    candidates = (folder / "pulumi" for folder in [*_folders(), CONDA / "bin"])
    return next((cli for cli in candidates if cli.is_file()), None)


def find_plugins() -> dict[str, Path] | None:
    """LAB_PLUGINS=standins picks the stand-ins even where the real plugins are at hand."""
    if os.environ.get("LAB_PLUGINS") == "standins":
        return None
    for folder in _folders():
        plugins = {name: folder / f"pulumi-resource-{name}" for name in plugin_versions()}
        if all(plugin.is_file() for plugin in plugins.values()):
            return plugins
    return None


def find() -> Tools:
    if not (cli := find_cli()):
        raise LabError("The lab has no Pulumi CLI. Run `make setup`, or name its folder in LAB_TOOLS.")
    return Tools(cli, find_plugins())


@functools.cache
def _version(cli: Path) -> tuple[int, ...]:
    output = capture([cli, "version"], env={"PULUMI_SKIP_UPDATE_CHECK": "true", "HOME": str(TOOLS)}).stdout
    return tuple(map(int, re.findall(r"\d+", output)[:3]))


def cli_version() -> tuple[int, ...]:
    """For example (3, 131, 0)."""
    return _version(find().cli)


def describe() -> str:
    if not (cli := find_cli()):
        return "No Pulumi CLI: run `make setup`"
    versions = " and ".join(f"{name} {version}" for name, version in plugin_versions().items())
    plugins = f"the real plugins {versions}" if find_plugins() else "the lab's stand-in plugins"
    return f"Pulumi {'.'.join(map(str, cli_version()))} from {cli.parent}, with {plugins}"
