"""Faults in a stack, each with its key and the fix."""

from collections.abc import Sequence
from typing import NamedTuple

_MOST_SHOWN = 100


class Fault(NamedTuple):
    key: str
    message: str


class SpecError(ValueError):
    """Everything that is wrong with a stack, at once."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self.faults = list(faults)
        count = "1 fault" if len(faults) == 1 else f"{len(faults)} faults"
        lines = [
            f"  {shortened(key, 200)}: {shortened(message, 2000)}" for key, message in faults[:_MOST_SHOWN]
        ]
        lines += [f"  And {len(faults) - _MOST_SHOWN} more."] if len(faults) > _MOST_SHOWN else []
        super().__init__("\n".join([f"The stack has {count}. Nothing was changed.", *lines]))


def shortened(text: str, width: int = 100) -> str:
    """It keeps the end too, where a message has its advice."""
    return text if len(text) <= width else f"{text[: width // 2]}...{text[-width // 2 :]}"


def set_secret(key: str) -> str:
    return f"a secret in plain text. Remove it and run `pulumi config set --secret {key}`."
