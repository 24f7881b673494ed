"""Turns the contract's types into JSON and back. A field `group_port` is the key `groupPort`."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
import sys
from collections import abc
from typing import Any, Callable, Dict, List, Tuple, TypeVar

T = TypeVar("T")
Reader = Callable[[Any], Any]


class SnakeCase:
    """For a type whose released keys are spelt as its fields are."""


def unless_used(default: T) -> T:
    """A field that is left out while it has its default, so that adding it changes no digest."""
    return dataclasses.field(default=default, metadata={"optional": True})


def dumps(value: object, **options: Any) -> str:
    return json.dumps(value, default=_as_map, **options)


def to_json(value: object) -> Any:
    return json.loads(dumps(value))


def from_json(kind: type[T], value: Any) -> T:
    """An unknown key is ignored, and a missing one gets its default."""
    read: Callable[[Any], T] = _reader(kind)
    return read(value)


def reader_for(annotation: str, module: str) -> Reader:
    """Python 3.7 can evaluate neither `list[int]` nor `int | None`, so they are rewritten first."""
    names = {**vars(sys.modules[module]), "list": List, "dict": Dict, "tuple": Tuple}
    return _reader(eval(annotation.replace(" | None", ""), names))


def _as_map(value: Any) -> dict[str, object]:
    return {
        key: getattr(value, field.name)
        for key, field in _fields(value.__class__)
        if not (field.metadata and getattr(value, field.name) == field.default)
    }


@functools.lru_cache(maxsize=None)
def _fields(kind: Any) -> list[tuple[str, dataclasses.Field[Any]]]:
    def key(name: str) -> str:
        return name if issubclass(kind, SnakeCase) else re.sub(r"_(.)", lambda found: found[1].upper(), name)

    return [(key(field.name), field) for field in dataclasses.fields(kind)]


def _reader(kind: Any) -> Reader:
    read = _cached_reader(kind)
    return lambda value: None if value is None else read(value)


@functools.lru_cache(maxsize=None)
def _cached_reader(kind: Any) -> Reader:
    origin = getattr(kind, "__origin__", None)
    parts: tuple[Any, ...] = getattr(kind, "__args__", ())
    if dataclasses.is_dataclass(kind):
        return _dataclass_reader(kind)
    if _is_plain(kind):
        return lambda value: value
    if hasattr(kind, "_make"):  # a NamedTuple, whose fields must be plain
        make_row: Reader = kind._make
        return make_row
    if origin in (list, abc.Sequence) or (origin is tuple and parts[-1] is ...):
        item, make = _reader(parts[0]), tuple if origin is tuple else list
        return lambda value: make(map(item, value))
    if origin is tuple:
        items = [_reader(part) for part in parts]
        return lambda value: tuple(read(one) for read, one in zip(items, value))
    if origin in (dict, abc.Mapping):
        key, item = parts[0], _reader(parts[1])
        return lambda value: {key(name): item(one) for name, one in value.items()}
    raise TypeError(f"{kind} cannot be read from JSON")


def _is_plain(kind: Any) -> bool:
    """As JSON gives it, so that the stamps of 10,000 files need not be walked."""
    origin = getattr(kind, "__origin__", None)
    parts: tuple[Any, ...] = getattr(kind, "__args__", ())
    if origin in (list, abc.Sequence) or (origin in (dict, abc.Mapping) and parts[0] is str):
        return _is_plain(parts[-1])
    return kind in (str, int, float, bool, None, Any)


def _dataclass_reader(kind: Any) -> Reader:
    readers = {
        name: reader_for(annotation, owner.__module__)
        for owner in reversed(kind.__mro__)
        for name, annotation in vars(owner).get("__annotations__", {}).items()
    }
    fields = [(key, field.name, readers[field.name]) for key, field in _fields(kind)]
    return lambda value: kind(**{name: read(value[key]) for key, name, read in fields if key in value})
