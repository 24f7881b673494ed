"""Tells real values from those that an author left for the reader to fill in."""

import ipaddress
import re
from typing import Any

from ..spec.values import Document
from .words import UNKNOWN

ELLIPSIS = re.compile(r"\.{3,}|…+|[\[<](\.{3}|(?i:(other|more|extra)[ _-]?\w*|options|args|flags)\.*)[\]>]")
QUOTED_PLACEHOLDER = re.compile(
    r"<(?!(?:think|image|video|audio|s|pad|unk)>)(\w[\w ./-]{0,60})>|\$\{(\w+)\}|\$([A-Za-z_]\w*)"
    r"|\{\{ ?(\w+) ?\}\}|(?<!\ue000)\{([^\W\d][\w-]*)\}"
)
_PLACEHOLDER = re.compile(
    r"\bpath[/_-]to[/_-]|/your[_/-]|\byour[_-]|\bx{2,}\b|^<.*>$|^\{\w+\}$|/\.{3}/"
    r"|(^|\")[a-z\d_]*(model|local|weights?)_(path|dir)(\"(?!:)|$)|^model_name$|(?-i:^MODEL(_[A-Z]+)*$)",
    re.IGNORECASE,
)
_RELATIVE_FILE = re.compile(
    r"(?:^|=)((?:~|\.\.?)/\S*|\w[\w./-]*\.(?:ya?ml|json|jinja2?|j2|py|txt|pem|crt|pt|gguf|toml))$"
)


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


def relative_files(value: Any) -> list[str]:
    """Paths that only the author's working folder gives a meaning."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [path for item in inner for path in relative_files(item)]
    return _RELATIVE_FILE.findall(value) if isinstance(value, str) else []


def without_empty(section: Document) -> Document:
    return {key: value for key, value in section.items() if value not in (None, "", {}, [])}
