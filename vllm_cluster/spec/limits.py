"""Bounds on a stack, far above real use, checked before anything walks it."""

from collections.abc import Iterator, Mapping
from typing import Any

from .errors import Fault, SpecError

MAX_FILE_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000
MAX_HOSTS = 1024
# Linux refuses a single argument or variable above 128 KiB.
MAX_TEXT_BYTES = 120_000


def unfit_values(config: Mapping[str, Any]) -> Iterator[Fault]:
    """Values that no host could be given. Raises at once if the whole is too large to walk."""
    pending: list[tuple[str, Any, int]] = [(str(key), value, 1) for key, value in config.items()]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        key, value, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise SpecError([Fault(key[:60], f"nested deeper than {MAX_DEPTH} levels. Flatten it.")])
        if isinstance(value, Mapping) and set(value) == {"secure"}:
            yield Fault(key, "a nested secret would be stored in clear. Use a top-level secret key.")
        elif isinstance(value, Mapping):
            pending += [(f"{key}.{name}", item, depth + 1) for name, item in value.items()]
        elif isinstance(value, list):
            pending += [(f"{key}[{index}]", item, depth + 1) for index, item in enumerate(value)]
        elif isinstance(value, str) and "\0" in value:
            yield Fault(key, "holds a NUL character, which no program can be given. Remove it.")
        elif isinstance(value, str) and len(value.encode(errors="replace")) > MAX_TEXT_BYTES:
            yield Fault(key, f"longer than {MAX_TEXT_BYTES} bytes. Put it in a file and mount that.")
    raise SpecError(
        [Fault("config", f"more than {MAX_VALUES} values. Check for YAML aliases that multiply.")]
    )
