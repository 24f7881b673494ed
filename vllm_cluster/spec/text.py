"""What is settled about a user's file before it is parsed: its encoding, and that its YAML is bounded."""

import codecs

import yaml

from .limits import MAX_DEPTH, MAX_VALUES


def encoding_of(data: bytes) -> str:
    """By the byte-order mark, which decoding then drops. PowerShell's `>` writes UTF-16."""
    return "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def refuse_excess(text: str) -> None:
    """Raises ValueError. Counts what aliases stand for, since a few lines can mean billions of values."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        is_cycle = False
        if isinstance(event, yaml.AliasEvent):
            is_cycle = any(anchor == event.anchor for anchor, _ in opened)
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        # A stack's keys stand two levels down, under `config`.
        if is_cycle or len(opened) > MAX_DEPTH + 2:
            raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
        if total > MAX_VALUES:
            raise ValueError(f"over {MAX_VALUES} values, perhaps from aliases that multiply")
