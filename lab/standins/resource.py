"""What a stand-in's resource type provides, and how its inputs are checked."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

Properties = dict[str, Any]
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"  # the engine's mark for a value that a preview lacks


class Failure(Exception):
    """An operation failed; the message is for the user."""


class PartlyCreated(Failure):
    """The resource exists and belongs in the state, although its creation failed."""

    def __init__(self, message: str, resource_id: str, state: Properties) -> None:
        super().__init__(message)
        self.resource_id, self.state = resource_id, state


@dataclass(frozen=True)
class Call:
    name: str
    config: Properties
    status: Callable[[str], None]
    cancelled: threading.Event


class Resource(ABC):
    shape: Properties  # the inputs that are implemented; see `refusals`
    replacing: frozenset[str]
    required: tuple[str, ...] = ()
    delete_first = False

    def with_defaults(self, inputs: Properties) -> Properties:
        return inputs

    def differs(self, key: str, old: Any, new: Any) -> bool:
        return bool(old != new)

    def preview(self, state: Properties | None, inputs: Properties) -> Properties:
        return {**(state or {}), **inputs}

    def read(self, call: Call, resource_id: str, state: Properties) -> tuple[str, Properties] | None:
        """The resource as it is now, or None if it is gone."""
        return resource_id, state

    @abstractmethod
    def create(self, call: Call, inputs: Properties) -> tuple[str, Properties]: ...

    @abstractmethod
    def update(self, call: Call, resource_id: str, state: Properties, inputs: Properties) -> Properties: ...

    @abstractmethod
    def delete(self, call: Call, resource_id: str, state: Properties) -> None: ...


@dataclass(frozen=True)
class Plugin:
    version: str
    config_shape: Properties
    resources: Mapping[str, Resource]


def refusals(value: Any, shape: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Where a value leaves its shape, and how.

    A shape is a type, a tuple of allowed values, a list of one shape, or a dict of shapes ("*": any key).
    """
    if value == UNKNOWN or value is None:
        return
    kind: Any = shape if isinstance(shape, type) else type(shape)
    if isinstance(shape, tuple):
        if value not in shape:
            yield path, f"the stand-in plugin implements only {', '.join(map(repr, shape))}"
    elif not isinstance(value, kind):
        yield path, f"expected {kind.__name__}"
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from refusals(item, shape[0], f"{path}[{index}]")
    elif isinstance(shape, dict):
        for key, item in value.items():
            inner = f"{path}.{key}" if path else key
            if key in shape or "*" in shape:
                yield from refusals(item, shape.get(key, shape.get("*")), inner)
            elif not key.startswith("__"):
                yield inner, "the stand-in plugin does not implement this input"
