"""Follows `if` and `case` on paper. Only a comparison of known text is decided."""

from dataclasses import dataclass

from .words import UNKNOWN

_TESTS = ("[", "[[", "test")


@dataclass
class _Branch:
    runs: bool | None
    """None where it cannot be told."""
    earlier_ran: bool | None = False


class Conditions:
    def __init__(self) -> None:
        self._open: list[_Branch] = []

    @property
    def runs(self) -> bool | None:
        """Whether a command at this point does."""
        states = [branch.runs for branch in self._open]
        return False if False in states else None if None in states else True

    def follow(self, words: list[str], operator: str) -> None:
        keyword = words[0] if words else ""
        holds = decided(words[1:]) if operator not in ("&&", "||") else None
        # Prose and Python have an `if` too.
        if keyword == "if" and (operator == ";" or words[1:2] in (["["], ["[["], ["test"])):
            self._open.append(_Branch(holds))
        elif keyword == "case" and "in" in words[2:3]:
            self._open.append(_Branch(None))
        elif keyword in ("elif", "else") and self._open:
            last = self._open.pop()
            ran = last.earlier_ran or last.runs or (None if None in (last.earlier_ran, last.runs) else False)
            holds = True if keyword == "else" else holds
            self._open.append(
                _Branch(False if ran or holds is False else None if ran is None else holds, ran)
            )
        elif keyword in ("fi", "esac") and self._open:
            self._open.pop()


def is_test(words: list[str]) -> bool:
    return bool(words) and words[0] in _TESTS


def decided(words: list[str]) -> bool | None:
    terms = [word for word in words[1:] if word not in ("]", "]]")] if is_test(words) else []
    if len(terms) == 2 and terms[0] in ("-z", "-n") and "(command)" not in terms[1]:
        # A variable that nothing sets is empty.
        return (not terms[1] or terms[1].startswith(UNKNOWN)) == (terms[0] == "-z")
    if len(terms) != 3 or any(UNKNOWN in term or "*" in term for term in terms):
        return None
    equal = terms[0] == terms[2]
    return {"=": equal, "==": equal, "-eq": equal, "!=": not equal, "-ne": not equal}.get(terms[1])
