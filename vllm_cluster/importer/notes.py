"""What the importer tells the user beside the stack file."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

Kind = Literal["repaired", "differs", "derived", "left out", "check", "secret", "chosen"]
# What needs action comes first.
_ORDER = ("chosen", "secret", "check", "differs", "left out", "derived", "repaired")
_MOST_LISTED_LINES = 5


class ImportRefused(ValueError):
    """Bad or incomplete input. Each line of the message names a cause and the next step."""


class Place(NamedTuple):
    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file} line {self.line}" if self.line else self.file


class Notes:
    def __init__(self) -> None:
        self._places: dict[tuple[Kind, str], dict[Place, None]] = {}
        self._questions: dict[str, Place | None] = {}

    def add(self, kind: Kind, text: str, place: Place | None = None) -> None:
        """The same note from many lines is told once."""
        places = self._places.setdefault((kind, text), {})
        if place:
            places[place] = None

    def ask(self, question: str, place: Place | None = None) -> None:
        """Record something that only the user can say, and go on, so that one run asks for everything."""
        self._questions[f"{place}: {question}" if place else question] = place

    def forget(self, is_elsewhere: Callable[[Place], bool]) -> None:
        """What was said of lines that the stack does not come from."""
        for note, places in list(self._places.items()):
            self._places[note] = {place: None for place in places if not is_elsewhere(place)}
            if places and not self._places[note]:
                del self._places[note]
        self._questions = {text: at for text, at in self._questions.items() if not (at and is_elsewhere(at))}

    def refuse_if_asked(self) -> None:
        if self._questions:
            raise ImportRefused("\n".join(self._questions))

    def __iter__(self) -> Iterator[tuple[Kind, str]]:
        for (kind, text), places in sorted(self._places.items(), key=lambda note: _ORDER.index(note[0][0])):
            yield kind, text + _where(list(places))


def _where(places: list[Place]) -> str:
    by_file: dict[str, list[str]] = {}
    for place in places[:_MOST_LISTED_LINES]:
        by_file.setdefault(place.file, []).extend([str(place.line)] if place.line else [])
    listed = "; ".join(f"{file}:{','.join(lines)}" if lines else file for file, lines in by_file.items())
    more = len(places) - _MOST_LISTED_LINES
    return f" ({listed}{f' and {more} more' if more > 0 else ''})" if places else ""
