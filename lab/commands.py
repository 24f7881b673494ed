"""Commands whose failure is a LabError that holds their output."""

import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lab.errors import LabError

Argv = Sequence[str | Path]
Result = subprocess.CompletedProcess[str]


def capture(argv: Argv, *, prefix: Argv = (), check: bool = True, **options: Any) -> Result:
    """Run `prefix + argv` and keep its output. The prefix enters namespaces, and errors leave it out."""
    if options.get("input") is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([*prefix, *argv], capture_output=True, text=True, errors="replace", **options)
    if check and result.returncode:
        command = shlex.join(map(str, argv))
        raise LabError(f"`{command}` exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result
