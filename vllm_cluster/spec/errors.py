"""Faults in a stack, each with its key and the fix."""

import difflib
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Fault(NamedTuple):
    key: str
    message: str


class SpecError(ValueError):
    """Everything that is wrong with a stack, at once."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self.faults = list(faults)
        count = "1 fault" if len(faults) == 1 else f"{len(faults)} faults"
        lines = [f"  {key}: {message}" for key, message in faults]
        super().__init__("\n".join([f"The stack has {count}. Nothing was changed.", *lines]))


def unknown_key(key: str, known: Iterable[str]) -> str:
    by_spelling = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(key.lower().replace("_", "").replace("-", ""), by_spelling, n=1)
    if nearest:
        return f"unknown key. Did you mean `{by_spelling[nearest[0]]}`?"
    return f"unknown key. The keys here are {', '.join(by_spelling.values())}."


def set_secret(key: str) -> str:
    return f"a secret in plain text. Remove it and run `pulumi config set --secret {key}`."
