"""What the kernel logged while a run failed."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from ...contract.launch import Launch
from .. import accelerators
from ..host.shell import run

_ENGINE_KILLED = re.compile(r"Out of memory: Killed process \d+ \((?:VLLM|vllm|python|ray|pt_main)")
_MOST_LINES = 50


def read(launch: Launch, since: float, until: float) -> str:
    """From the journal, whose times are the wall clock's and outlast a reboot. It takes root or group adm."""
    window = [f"--since=@{int(since)}", f"--until=@{int(until) + 1}"]
    said = run(["journalctl", "--quiet", "--no-pager", "--output=short-unix", *window, "_TRANSPORT=kernel"])
    lines = [
        f"{datetime.fromtimestamp(float(time), timezone.utc):%Y-%m-%dT%H:%M:%S.%f}Z {message}\n"
        for time, message in re.findall(r"^(\d+\.\d+) \S+ (kernel: .*)", said.stdout, re.MULTILINE)
    ]
    of_cards = accelerators.get(launch.platform).kernel_faults(lines, launch.cards)
    return "".join([*of_cards[:_MOST_LINES], *list(filter(_ENGINE_KILLED.search, lines))[:_MOST_LINES]])
