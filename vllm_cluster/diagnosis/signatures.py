"""The known failures in signatures.json, and their possible causes in causes.json."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from typing import Any

GAP = " ... "


@dataclass(frozen=True)
class Cause:
    """One of the causes that a symptom can have."""

    cause: str
    check: str  # how a person tells it from the others
    fix: str
    fact: str = ""  # what a live cluster's hosts are asked
    proves: bool = True  # False if the fact also holds on healthy hosts, so that it can only rule out
    in_log: Sequence[str] = ()  # phrases near the match that settle it


@dataclass(frozen=True)
class Signature:
    id: str
    topic: str
    symptom: str
    # Plain text, so that matching stays linear. Any one phrase decides; GAP stands for other text.
    match: Sequence[str]
    cause: str  # only what the match alone proves. The rest belongs in `candidates`
    fix: str = ""
    candidates: Sequence[str] = ()  # keys of causes.json
    # A regular expression for figures near the match -> the sentence that quotes them.
    quotes: Mapping[str, str] = field(default_factory=dict)
    confirmed: bool = True
    consequence: bool = False  # often follows from another failure, perhaps on another node
    transient: bool = False  # harmless if the server comes up afterwards
    general: bool = False  # gives way to a more exact finding near it
    wrapper: bool = False  # says only where something failed, and the reason is in a line near it

    def fix_for(self, context: str) -> str:
        """The fix, led by the figures that the log gives."""
        found = ((re.search(pattern, context), sentence) for pattern, sentence in self.quotes.items())
        return " ".join(
            [*(sentence.format(*hit.groups()) for hit, sentence in found if hit), self.fix]
        ).strip()


@cache
def data(name: str) -> Any:
    return json.loads(resources.files(__package__).joinpath(f"{name}.json").read_text(encoding="utf-8"))


@cache
def causes() -> Mapping[str, Cause]:
    return {id: Cause(**entry) for id, entry in data("causes").items()}


@cache
def signatures() -> Mapping[str, Signature]:
    """All signatures by id. Of two that match one line, the earlier wins."""
    return {entry["id"]: Signature(**entry) for entry in data("signatures")}


class Matcher:
    """Matches the given messages, trying only the phrases that occur somewhere among them."""

    def __init__(self, messages: Iterable[str]) -> None:
        text = "\n".join(messages)
        phrases = ((s, phrase.split(GAP)) for s in signatures().values() for phrase in s.match)
        self._phrases = [(s, parts) for s, parts in phrases if all(part in text for part in parts)]

    def match(self, message: str) -> tuple[Signature, int] | None:
        """The message's signature, and where in the message its phrase starts."""
        for signature, parts in self._phrases:
            if parts[0] in message and all(part in message for part in parts[1:]):
                return signature, message.index(parts[0])
        return None
