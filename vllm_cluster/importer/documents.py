"""Reads values of someone else's YAML, whatever type they turn out to have."""

import json
from typing import Any

import yaml

from ..spec.limits import TOO_DEEP, is_too_deep
from ..spec.text import refuse_excess
from ..spec.values import Document
from .notes import ImportRefused, Place


def parsed(source: str, place: Place) -> Document | None:
    """None for YAML that is no map."""
    source = source.replace("\u00a0", " ")
    try:
        refuse_excess(source)
        document = yaml.safe_load(source)
        # Aliases can nest deeper than the text does.
        if is_too_deep(document):
            raise ValueError(TOO_DEEP)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        here = Place(place.file, mark.line + max(1, place.line) if mark else place.line)
        raise ImportRefused(f"{here}: not valid YAML: {problem}. Mend it, and indent with spaces.") from None
    return mapping(document) if isinstance(document, dict) else None


def mapping(value: Any) -> Document:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def text(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, bool | dict | list) else str(value)


def texts(value: Any) -> list[str]:
    return [text(item) for item in items(value)]


def variables(value: Any) -> dict[str, str]:
    return {name: text(item) for name, item in mapping(value).items() if item is not None}
