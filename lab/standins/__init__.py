"""Stand-ins for Pulumi's command and docker plugins, for machines that cannot download those.

They do the real work over SSH and Docker, and refuse every input that they do not implement.
"""

import shlex
from pathlib import Path

PLUGINS = ("command", "docker")


def install(bin_dir: Path, python: Path) -> None:
    """Write the plugins as launchers, to which the lab links from Pulumi's plugin folder."""
    launcher = Path(__file__).resolve().with_name("launch.py")
    bin_dir.mkdir(parents=True, exist_ok=True)
    for name in PLUGINS:
        command = shlex.join([str(python.absolute()), "-I", str(launcher), name])
        script = f'#!/bin/sh\nexec {command} "$@"\n'
        plugin = bin_dir / f"pulumi-resource-{name}"
        plugin.write_text(script)
        plugin.chmod(0o755)
