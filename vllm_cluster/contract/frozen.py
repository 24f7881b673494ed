"""`@frozen` is `@dataclass(frozen=True)`, but its methods are compiled when the first instance is made.

Each step and each SSH session is a new process that imports about 100 of the contract's types, and uses a
dozen. Compiling the methods of all would take half of its start.
"""

from __future__ import annotations

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

_METHODS = ("__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__", "__init__")


def _frozen(cls: Any) -> Any:
    def first_init(*args: object, **kwargs: object) -> None:
        _compile(cls)
        cls.__init__(*args, **kwargs)

    # Without one, dataclass works out a signature to put there.
    cls.__doc__ = cls.__doc__ or cls.__name__
    dataclasses.dataclass(cls, init=False, repr=False, eq=False)
    cls.__init__ = first_init
    return cls


def _compile(cls: Any) -> None:
    fields = [(field.name, field.type, copy.copy(field)) for field in dataclasses.fields(cls)]
    twin = dataclasses.make_dataclass(cls.__name__, fields, namespace={"__doc__": cls.__doc__}, frozen=True)
    # `__init__` comes last, since another thread may be making an instance too.
    for name in _METHODS:
        setattr(cls, name, vars(twin)[name])


if TYPE_CHECKING:
    from typing_extensions import TypeVar, dataclass_transform

    T = TypeVar("T")

    @dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
    def frozen(cls: type[T]) -> type[T]: ...

else:
    frozen = _frozen
