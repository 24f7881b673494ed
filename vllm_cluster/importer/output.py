"""Writes a stack file that reads like one written by hand."""

import re
from typing import Any

import yaml

from ..spec import PROJECT, SpecError, parse_stack_text
from ..spec.values import Document
from .notes import ImportRefused
from .words import shown

_LONGEST_INLINE = 80


class _Inline(Document):
    """A map on one line."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _is_short(item: Any) -> bool:
    return type(item) is int or (isinstance(item, str) and bool(re.fullmatch(r"host\d+", item)))


def _represent_list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, all(map(_is_short, items)))


_Dumper.add_representer(
    _Inline, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True)
)
_Dumper.add_representer(list, _represent_list)
# Pulumi reads more as numbers than PyYAML does, such as 1e3 and 08. This has them quoted.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), None
)


def stack_text(config: Document, names: list[str]) -> str:
    entries = {f"{PROJECT}:{key}": _compact(value, key) for key, value in config.items()}
    body = yaml.dump({"config": entries}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    text = f"# Imported from {''.join(filter(str.isprintable, ', '.join(names)))}.\n{body}"
    try:
        parse_stack_text(text, "imported")
    except SpecError as error:
        faults = [shown(f"{key}: {message}") for key, message in error.faults]
        advice = (
            "That would be no valid stack. Mend the input, or pass --hosts, --tensor, --pipeline or --data."
        )
        raise ImportRefused("\n".join([*faults, advice])) from None
    return text


def _compact(value: Any, key: str, depth: int = 0) -> Any:
    if isinstance(value, list):
        return [_compact(item, key, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {name: _compact(item, name, depth + 1) for name, item in value.items()}
    return (
        _Inline(inner)
        if depth and key not in ("args", "env") and len(str(value)) <= _LONGEST_INLINE
        else inner
    )
