"""The known failures, as signatures.json describes them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources

GAP = " ... "


@dataclass(frozen=True)
class Signature:
    id: str
    topic: str
    symptom: str
    # Plain text, so that matching stays linear. Any one phrase decides; GAP stands for other text.
    match: Sequence[str]
    cause: str
    fix: str
    # A regular expression for figures near the match -> the sentence that quotes them.
    quotes: Mapping[str, str] = field(default_factory=dict)
    confirmed: bool = True
    consequence: bool = False  # often follows from another failure, perhaps on another node
    transient: bool = False  # harmless if the server comes up afterwards

    def fix_for(self, context: str) -> str:
        """The fix, led by the figures that the log gives."""
        found = ((re.search(pattern, context), sentence) for pattern, sentence in self.quotes.items())
        return " ".join([*(sentence.format(*hit.groups()) for hit, sentence in found if hit), self.fix])


@cache
def signatures() -> Mapping[str, Signature]:
    """All signatures by id. Of two that match one line, the earlier wins."""
    text = resources.files(__package__).joinpath("signatures.json").read_text(encoding="utf-8")
    return {entry["id"]: Signature(**entry) for entry in json.loads(text)}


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
