"""The lab's error, and commands that raise it with their output."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Argv = Sequence[str | Path]
Result = subprocess.CompletedProcess[str]


class LabError(Exception):
    """Something that the person running the lab can read and act on."""


def capture(argv: Argv, *, prefix: Argv = (), check: bool = True, **options: Any) -> Result:
    """Run `prefix + argv` and keep its output. The prefix enters namespaces, and errors leave it out."""
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([*prefix, *argv], capture_output=True, text=True, errors="replace", **options)
    if check and result.returncode:
        command = shlex.join(map(str, argv))
        raise LabError(f"`{command}` exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result
