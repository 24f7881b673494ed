"""Process ids on disk, stored with their start time so that a reused id is never signalled."""

import contextlib
import os
import signal
import time
from pathlib import Path


def _start_time(pid: int) -> str | None:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


def write(file: Path, pid: int) -> None:
    file.write_text(f"{pid} {_start_time(pid)}")


def read(file: Path) -> int | None:
    """The recorded process's id, if it still runs."""
    try:
        pid, started = file.read_text().split()
    except (OSError, ValueError):
        return None
    return int(pid) if _start_time(int(pid)) == started else None


def kill(file: Path) -> None:
    if pid := read(file):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        while read(file):
            time.sleep(0.01)
