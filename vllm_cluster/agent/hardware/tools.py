"""Calls the vendors' tools, and refuses output that cannot be read."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Sequence

from ..report import Refusal
from ..shell import NOT_FOUND, Result, as_root, run

_MAX_QUOTED = 600
_DENIED = re.compile(r"permission denied|ret is -8005", re.IGNORECASE)
# Where the Ascend installer leaves tools that only root may run.
_ROOT_ONLY_PLACES = ("/usr/bin", "/usr/local/bin", "/usr/local/sbin")


class NotUnderstood(Refusal):
    def __init__(self, command: str, text: str) -> None:
        super().__init__(f"`{command}` gave no usable answer: {quoted(text)}. Run it on the host to see why.")


def quoted(text: str) -> str:
    flat = " ".join(text.split()) or "nothing"
    return f'"{flat[:_MAX_QUOTED]}{"..." if len(flat) > _MAX_QUOTED else ""}"'


def ask(argv: Sequence[str], timeout: float = 30) -> Result:
    """Runs a tool as the login user, and through sudo only if this host keeps it for root."""
    result = run(argv, timeout)
    if os.geteuid() == 0 or result.ok:
        return result
    hidden = result.status == NOT_FOUND and any(
        os.path.lexists(f"{place}/{argv[0]}") for place in _ROOT_ONLY_PLACES
    )
    return run(as_root(argv), timeout) if hidden or _DENIED.search(result.text) else result


def text_of(path: str | Path) -> str:
    """Empty for a file that is missing or cannot be read."""
    try:
        return Path(path).read_text(errors="replace").strip()
    except OSError:
        return ""


def settings_in(text: str) -> dict[str, str]:
    """The `key=value` lines of version.info, hccn.conf or os-release."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip(): value.strip().strip('"') for key, equals, value in pairs if equals}


def listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers))
