"""What a check found."""

from __future__ import annotations

from dataclasses import field
from typing import Sequence

from .frozen import frozen


@frozen
class Finding:
    check: str
    """The id that a stack can waive."""
    message: str
    level: str = "error"
    """error, warning or waived."""
    host: str = ""
    """Filled in on the operator's machine."""
    keys: Sequence[str] = field(default=(), compare=False, metadata={"optional": True})
    """The stack keys that the message may name, and that a group may have its own of."""

    def __str__(self) -> str:
        return f"{self.host}: {self.message} [{self.check}]"
