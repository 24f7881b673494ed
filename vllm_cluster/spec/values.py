"""The base model, and value types that accept what people type."""

import posixpath
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ..platforms import NAMES
from .descriptions import add_to_schema

PROJECT = "vllm-cluster"
"""The prefix of a stack's keys."""
Document = dict[str, Any]
"""YAML or JSON as the user wrote it, or will read it. Nothing is known of its keys yet."""

MAX_DEVICE_ID = 255
_MIB_PER_UNIT = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024 * 1024}


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        defer_build=True,
        json_schema_extra=add_to_schema,
    )


def scalar_text(value: Any) -> Any:
    """A YAML scalar as text, spelled the same whether Pulumi or we read the file."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


def _version(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError(f"YAML read this as the number {value}, which loses zeros. Put it in quotes.")
    return scalar_text(value)


def _revision(value: Any) -> Any:
    # Whole numbers too: Pulumi hands over 1.0 as 1, and the commit 0123456 as an octal number.
    if isinstance(value, int | float):
        raise ValueError(
            f"YAML read this as {scalar_text(value)}, and may have lost zeros. Put it in quotes."
        )
    return value


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"`{path}` is not an absolute path. Write it from `/`, without `~` or variables.")
    return "/" + posixpath.normpath(path).lstrip("/")


def _mib(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt])i?b?", str(value).strip().lower())
    if not match:
        raise ValueError(f"`{value}` is not a size with a unit. Write it like `100g` or `512m`.")
    return max(1, round(float(match[1]) * _MIB_PER_UNIT[match[2]]))


def _device_ids(value: Any) -> list[int]:
    parts = value if isinstance(value, list) else str(value).split(",")
    ids: list[int] = []
    for part in parts:
        match = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-–]\s*(\d{1,3})\s*)?", str(part))
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if first > last or last > MAX_DEVICE_ID:
            raise ValueError(f"`{part}` is not a card or a range of cards. Write `4-7` or `0,1,2,3`.")
        ids += range(first, last + 1)
    if len(set(ids)) < len(ids):
        raise ValueError("a card is named twice. Name each once.")
    return sorted(ids)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"`{scalar_text(value)}` is not a number. Write a whole number.")
    return value


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"`{text}` is not valid here. {advice}")
        return text

    return AfterValidator(check)


Text = Annotated[str, BeforeValidator(scalar_text, json_schema_input_type=str | float | bool)]
Word = Annotated[Text, matching(r"[^\s-]\S*", "Write it without spaces or a leading dash.")]
Revision = Annotated[Word, BeforeValidator(_revision, json_schema_input_type=str)]
Version = Annotated[
    str,
    BeforeValidator(_version, json_schema_input_type=str | int),
    matching(r"\d[\w.]*", "Write a version such as 25.5.2."),
]
AbsolutePath = Annotated[str, AfterValidator(_absolute)]
Mebibytes = Annotated[int, BeforeValidator(_mib, json_schema_input_type=str)]
DeviceIds = Annotated[list[int], BeforeValidator(_device_ids, json_schema_input_type=list[int] | str | int)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_not_boolean)]
OneOrMany = BeforeValidator(_listed)
VariableName = Annotated[str, matching(r"[A-Za-z_]\w*", "A variable's name has letters, digits and `_`.")]
Environment = dict[VariableName, Text]
if TYPE_CHECKING:
    _Platform = str
else:
    _Platform = Literal[NAMES]
PlatformName = Annotated[
    _Platform, BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
]
