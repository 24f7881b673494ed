"""Runs a vendor's bandwidth tool so that it cannot outlive the agent, however that ends."""

from __future__ import annotations

import contextlib
import re
import shlex
import subprocess
import threading

from ...contract.fabric import Command

# The shell waits for the end of its stdin, which only the agent holds. It then kills the tool, and resets.
_GUARD = """\
"$@" </dev/null &
exec >/dev/null 2>&1
trap '' TERM
read -r _
kill 0
for _ in 1 2 3 4 5; do {reset} 2>&1 | grep -q busy || break; sleep 1; done
kill -9 0
"""
_RESET_SECONDS = 30
_GBIT_PER_UNIT = {"Gb": 1.0, "MB": 8 * 2**20 / 1e9, "MiB": 8 * 2**20 / 1e9}
_RESULT = re.compile(r"BW average\[(Gb|Mi?B)/sec\].*\n\s*\d+\s+\d+\s+[\d.]+\s+([\d.]+)\s")


class Tool:
    def __init__(self, command: Command) -> None:
        script = _GUARD.format(reset=" ".join(map(shlex.quote, command.reset)) or ":")
        self._guard = subprocess.Popen(
            ["sh", "-c", script, "sh", *command.argv],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.text = ""
        self.done = threading.Event()
        threading.Thread(target=self._read, daemon=True).start()

    def end(self) -> None:
        assert self._guard.stdin
        self._guard.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.wait(_RESET_SECONDS)
        self.done.set()

    def _read(self) -> None:
        assert self._guard.stdout
        with self._guard.stdout as lines:
            for line in lines:
                self.text += line.decode(errors="replace")
        self.done.set()


def gbit_in(text: str) -> float | None:
    """The average in perftest's table, which hccn_tool prints too. Their MB is 2**20 bytes."""
    found = _RESULT.search(text)
    return float(found[2]) * _GBIT_PER_UNIT[found[1]] if found else None
