"""Runs programs: argv lists, always with a timeout."""

from __future__ import annotations

import os
import shutil
import subprocess
from typing import NamedTuple, Sequence

from .report import Refusal

NOT_FOUND = 127
TIMED_OUT = 124

# A non-interactive SSH login often lacks these.
_ADMIN_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/Ascend/driver/tools"


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        return (self.stdout + self.stderr).strip()


def which(program: str) -> str | None:
    return shutil.which(program, path=os.environ.get("PATH", "") + ":" + _ADMIN_PATH)


def run(argv: Sequence[str], timeout: float = 30, stdin: str = "") -> Result:
    program = which(argv[0])
    if program is None:
        return Result(NOT_FOUND, "", f"{argv[0]}: command not found")
    try:
        done = subprocess.run(
            [program, *argv[1:]],
            input=stdin.encode(),
            capture_output=True,
            timeout=timeout,
            env={**os.environ, "LC_ALL": "C"},
        )
    except subprocess.TimeoutExpired:
        return Result(TIMED_OUT, "", f"{argv[0]} gave no answer within {timeout:g} s")
    except OSError as error:
        return Result(NOT_FOUND, "", f"{argv[0]}: {error.strerror}")
    return Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def as_root(argv: Sequence[str]) -> list[str]:
    """The argv that runs this as root. Refuses, with the sudoers line, if sudo would not allow it."""
    if os.geteuid() == 0:
        return list(argv)
    command = [which(argv[0]) or argv[0], *argv[1:]]
    if not run(["sudo", "-n", "-l", *command]).ok:
        user = os.environ.get("USER", "USER")
        raise Refusal(
            f"{argv[0]} needs root, and `sudo -n` was refused. "
            f"Log in as root, or add `{user} ALL=(root) NOPASSWD: {command[0]}` to sudoers."
        )
    return ["sudo", "-n", *command]
