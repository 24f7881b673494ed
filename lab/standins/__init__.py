"""Stand-ins for Pulumi's command and docker plugins, for machines that cannot download those.

They do the real work over SSH and Docker, and refuse every input that they do not implement.
"""

import shlex
from pathlib import Path

PLUGINS = ("command", "docker")


def install(bin_dir: Path, python: Path) -> None:
    """Write the plugins into a folder that will be on Pulumi's PATH."""
    launcher = Path(__file__).resolve().with_name("launch.py")
    bin_dir.mkdir(parents=True, exist_ok=True)
    for name in PLUGINS:
        command = shlex.join([str(python.absolute()), "-I", str(launcher), name])
        script = f'#!/bin/sh\nexec {command} "$@"\n'
        plugin = bin_dir / f"pulumi-resource-{name}"
        if not plugin.exists() or plugin.read_text() != script:  # another lab may be running it
            plugin.write_text(script)
        plugin.chmod(0o755)
