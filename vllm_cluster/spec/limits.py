"""Bounds on a stack, far above real use, checked before anything walks it."""

from collections.abc import Iterator, Mapping
from typing import Any

from .errors import Fault, SpecError, shortened

MAX_FILE_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_HOSTS = 1024
MAX_GROUPS = 256
# Linux refuses a single argument or variable above 128 KiB.
MAX_TEXT_BYTES = 120_000
MAX_TOTAL_BYTES = 4 * 1024 * 1024
"""Of all keys and values, with aliases written out."""
MAX_PLAN_BYTES = 16 * 1024 * 1024
"""Of each value, times the hosts that get a copy of it."""

TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"
TOO_MUCH_TEXT = f"more than {MAX_TOTAL_BYTES // 2**20} MiB of text"
_NUMBER_BITS = 1024
_BYTES_AROUND_A_VALUE = 8


def unfit_values(config: Mapping[str, Any]) -> Iterator[Fault]:
    """Values that no host could be given. Raises at once if the whole is too large to walk."""
    hosts = _count_hosts(config)
    total = copied = copies = 0
    for count, (key, name, value, depth) in enumerate(_walk(config)):
        if isinstance(value, int) and value.bit_length() > _NUMBER_BITS:
            raise _refusal(key, f"a number of more than {_NUMBER_BITS} bits. Put it in quotes.")
        size = len(value.encode(errors="replace")) if isinstance(value, str) else 0
        total += len(name) + size
        if depth == 1:
            copies = 0 if key == "hosts" else hosts
        elif depth == 2 and key.startswith("groups."):
            copies = _count_hosts(value)
        copied += copies * (len(name) + size + _BYTES_AROUND_A_VALUE)
        if depth > MAX_DEPTH:
            raise _refusal(key[:60], f"{TOO_DEEP}. Flatten it.")
        if count >= MAX_VALUES or total > MAX_TOTAL_BYTES:
            excess = f"more than {MAX_VALUES} values" if count >= MAX_VALUES else TOO_MUCH_TEXT
            raise _refusal("config", f"{excess}. Check for YAML aliases that multiply.")
        if copied > MAX_PLAN_BYTES:
            problem = f"more than {MAX_PLAN_BYTES // 2**20} MiB once each of the {hosts} hosts has its copy."
            raise _refusal("config", f"{problem} Put long values in files and mount those.")
        if _is_secret(value):
            yield Fault(key, "a nested secret would be stored in clear. Use a top-level secret key.")
        elif isinstance(value, str) and "\0" in value:
            yield Fault(key, "holds a NUL character, which no program can be given. Remove it.")
        elif size > MAX_TEXT_BYTES:
            yield Fault(key, f"longer than {MAX_TEXT_BYTES} bytes. Put it in a file and mount that.")


def is_too_deep(value: Any, depth: int = 0) -> bool:
    """For JSON that was read from a text. `depth` is how far down it will stand."""
    return any(depth + below > MAX_DEPTH for *_, below in _walk({"": value}))


def _count_hosts(section: Any) -> int:
    hosts = section.get("hosts") if isinstance(section, Mapping) else None
    return min(len(hosts), MAX_HOSTS) if isinstance(hosts, list | tuple) else 1


def _walk(config: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, int]]:
    """Each value with its whole key, its own name and its depth. It is lazy, so a cycle does no harm."""
    pending = [_children("", config)]
    while pending:
        for key, name, value in pending[-1]:
            yield key.removeprefix("."), name, value, len(pending)
            pending.append(_children(key, value))
            break
        else:
            pending.pop()


def _children(key: str, value: Any) -> Iterator[tuple[str, str, Any]]:
    if isinstance(value, Mapping):
        return ((f"{key}.{shortened(str(name))}", str(name), item) for name, item in value.items())
    items = value if isinstance(value, list | tuple) else ()
    return ((f"{key}[{index}]", "", item) for index, item in enumerate(items))


def _is_secret(value: Any) -> bool:
    return isinstance(value, Mapping) and set(value) == {"secure"}


def _refusal(key: str, problem: str) -> SpecError:
    return SpecError([Fault(key, problem)])
