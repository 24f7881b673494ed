"""Several engines in one stack."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .limits import MAX_HOSTS
from .model import Model
from .serve import Parallel
from .values import AbsolutePath, DeviceIds, Document, Environment, Section, Text, matching

DEFAULT_GROUP = "cluster"
"""That of a stack without `groups`."""
# These name other folders of the stack on its hosts.
_RESERVED = ("host", "router", "monitoring")

Role = Literal["prefill", "decode"]


def _unreserved(name: str) -> str:
    if name in _RESERVED:
        raise ValueError(f"`{name}` is taken by the stack itself. Choose another name.")
    return name


def listed_hosts(value: Any) -> Any:
    """`a, b` as people type it, or one host without its brackets."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return [value] if isinstance(value, dict | int) else value


GroupName = Annotated[
    Text,
    matching(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", "Use up to 32 letters, digits, `_` and `-`."),
    AfterValidator(_unreserved),
]


class GroupHost(Section):
    name: Text
    """One of the stack's `hosts`. The name alone will do, in place of this map."""
    devices: DeviceIds | None = None
    """The cards that this group uses there. Default: the host's own `devices`."""
    model_path: AbsolutePath | None = None
    """Where this host keeps this group's weights."""
    env: Environment = {}
    """Environment variables for this group on that host. They override the host's own `env`."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str | int) else value


class Group(Section):
    hosts: Annotated[
        list[GroupHost], Field(min_length=1, max_length=MAX_HOSTS), BeforeValidator(listed_hosts)
    ]
    """The group's hosts. The first is its head."""
    container: Document = {}
    """Keys that override those of the top-level `container`."""
    serve: Document = {}
    """Keys that override those of the top-level `serve`."""
    model: Model | None = None
    """A model of its own, with the keys of `model`. The group then inherits neither `model` nor `serve`."""
    role: Role | None = None
    """Makes the group only read prompts, or only write answers. See [Groups](groups.md)."""
    paused: bool = False
    """Take the group out of the routers, and stop it. Its hosts may then be down."""


@dataclass(frozen=True)
class Pairing:
    """What a prefill or decode group must know of both halves."""

    role: Role
    prefill: Parallel
    decode: Parallel
