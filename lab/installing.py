"""Installs into .tools/. They report on stderr, since a benchmark's stdout is its result."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from lab import downloads
from lab.errors import LabError
from lab.paths import TOOLS


def once(name: str, title: str, install: Callable[[], None]) -> None:
    stamp = TOOLS / f"{name}.done"
    if not stamp.exists():
        print(f"Installing {title}", file=sys.stderr, flush=True)
        TOOLS.mkdir(exist_ok=True)
        install()
        stamp.touch()


def run(*argv: str | Path, **environment: str) -> None:
    done = subprocess.run(argv, env=os.environ | environment, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if done.returncode:
        raise LabError(f"`{shlex.join(map(str, argv))}` failed. Mend the cause, then try again.")


def conda(prefix: Path, *packages: str) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    run(downloads.micromamba(), "create", "--quiet", "--yes", "--prefix", prefix, *channel, *packages)


def python_with(prefix: Path, version: str, requirement: str) -> None:
    conda(prefix, f"python={version}", "pip")
    run(prefix / "bin/python", "-m", "pip", "install", "--quiet", requirement, PIP_ROOT_USER_ACTION="ignore")
