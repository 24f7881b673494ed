"""Tells real values from those that an author left for the reader to fill in."""

import ipaddress
import re
from typing import Any

from .words import UNKNOWN

_PLACEHOLDER = re.compile(r"/path/to/|/your[_/-]|\byour[_-]|\bx{2,}\b|^<.*>$|^\{\w+\}$", re.IGNORECASE)


def is_placeholder(value: str) -> bool:
    return UNKNOWN in value or bool(_PLACEHOLDER.search(value))


def is_host_path(path: str) -> bool:
    return path.startswith("/") and not is_placeholder(path)


def address(value: Any) -> str | None:
    """A host's IPv4 address, also from ADDRESS:PORT."""
    try:
        found = ipaddress.IPv4Address(str(value).partition(":")[0])
    except ValueError:
        return None
    return None if found.is_loopback or found.is_unspecified else str(found)


def number(value: Any) -> int | None:
    return int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}", value) else None
