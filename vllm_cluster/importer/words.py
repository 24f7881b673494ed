"""Splits a statement into commands and words. shlex does the quoting; this adds operators and variables."""

import copy
import re
import shlex
from collections.abc import Iterator, Mapping

from ..spec.limits import MAX_TOTAL_BYTES, TOO_MUCH_TEXT
from .notes import ImportRefused

# Stands for the `$` of something that the text gives no value, so that a quoted `$` stays plain text.
UNKNOWN = "\ue000"
ARGUMENTS = UNKNOWN + "{@}"
SEARCH_PATH = re.compile(r"(LD_PRELOAD|(LD_LIBRARY_|PYTHON)?PATH)\b")

_COMMENT = r"(?<!\S)#[^\n]*"
_SINGLE = r"'[^']*'"
_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`"
_DOUBLE = r'"(?:[^"\\]|\\.)*"'
_VARIABLE = r"\$\{(?:[^{}]|\{[^{}]*\})*\}|\$[A-Za-z_]\w*|\$[@*\d]"
_PLACEHOLDER = r"\{\{ ?\w+ ?\}\}|(?<=:)\|\w+\||<\w(?:[\w ./:,|-]{0,60}\w)?>|\{[^\W\d][\w-]*\}"
_PIECE = re.compile(
    rf"(?P<single>{_SINGLE})|(?P<double>{_DOUBLE})|(?P<escape>\\.)"
    rf"|(?P<variable>{_SUBSTITUTION}|{_VARIABLE}|{_PLACEHOLDER})|(?P<comment>{_COMMENT})"
    r"|(?P<redirect>(?:(?<!\S)\d|&)?(?:>>?|<{1,3}-?)(?:&[\d-]|\s*(?:\"[^\"]*\"|'[^']*'|[^\s;&|])+))"
    rf"|(?P<array>(?<==)\((?:{_SINGLE}|{_DOUBLE}|{_COMMENT}\n|(?<=\S)#|[^()'\"#])*\))"
    r"""|(?P<operator>[;&|\n]+)|(?P<open>['"]|(?<==)\()""",
    re.DOTALL,
)
_IN_DOUBLE = re.compile(rf"\\.|{_SUBSTITUTION}|{_VARIABLE}", re.DOTALL)
_LONGEST_VALUE = 50_000


def is_open(text: str) -> bool:
    return any(piece.lastgroup == "open" for piece in _PIECE.finditer(text))


def without_comment(text: str) -> str:
    return _PIECE.sub(lambda piece: "" if piece.lastgroup == "comment" else piece[0], text)


def commands(statement: str) -> Iterator[tuple[str, str]]:
    """Each with the operator after it."""
    start = 0
    for piece in _PIECE.finditer(statement):
        if piece.lastgroup == "operator":
            yield statement[start : piece.start()], piece[0].strip()
            start = piece.end()
    yield statement[start:], ""


def unknown_names(text: str) -> list[str]:
    return re.findall(UNKNOWN + r"\{(.*?)\}", text)


def shown(text: str) -> str:
    return text.replace(UNKNOWN, "$")


class Variables:
    def __init__(self, given: Mapping[str, str], used: set[str]) -> None:
        """`given` values come from the user, and win over the text's own."""
        self.given = given
        self.used = used
        self.values: dict[str, str] = {}
        self.elsewhere: dict[str, str] = {}
        """Values from other parts of the page, for names that have none here."""
        self._top = self
        self._expanded = 0

    def child(self, values: Mapping[str, str]) -> "Variables":
        inner = Variables(self.given, self.used)
        inner.values, inner._top = dict(values), self._top
        return inner

    def unrecorded(self) -> "Variables":
        """The same values, with no note taken of which are used."""
        twin = copy.copy(self)
        twin.used = set()
        return twin

    def get(self, name: str) -> str | None:
        return self.given.get(name, self.values.get(name, self.elsewhere.get(name)))

    def words(self, command: str) -> list[str]:
        # shlex refuses a backslash at the very end, where a shell lets it pass.
        words = shlex.split(_PIECE.sub(self._expand_piece, command) + " ")
        return [word for word in words if word not in (" ", "\n")]

    def lookup(self, reference: str) -> str:
        """The value of `$NAME`, `${NAME:-default}` or a placeholder. Nothing is ever run."""
        if reference.startswith(("$(", "`")):
            return UNKNOWN + "{(command)}"
        inner = reference[2:-1] if reference.startswith("${") else reference.strip("${}<>| ")
        shell = (
            re.fullmatch(r"(\w+)(?:\[[@*]\]|:?([-=?])(.*))", inner, re.DOTALL) if "$" in reference else None
        )
        name = shell[1] if shell else inner.replace("*", "@")
        self.used.add(name)
        # Only the user fills in a placeholder, whatever the page's code calls its variables.
        value = self.get(name) if reference.startswith("$") else self.given.get(name)
        if value is None and (search_path := SEARCH_PATH.match(inner)):
            # The image sets it, so no default applies.
            return f"{':' * (':+:' in inner)}{UNKNOWN}{{{search_path[0]}}}"
        if not value and shell and shell[2] in ("-", "="):
            default = re.sub(r"""^(["'])(.*)\1$""", r"\2", shell[3])
            return re.sub(_VARIABLE, lambda match: self.lookup(match[0]), default)
        if value is not None and len(value) > _LONGEST_VALUE:
            raise ImportRefused(f"${name} grows beyond {_LONGEST_VALUE} characters. Keep only the commands.")
        self._top._expanded += len(value or "")
        if self._top._expanded > MAX_TOTAL_BYTES:
            raise ImportRefused(f"the variables expand to {TOO_MUCH_TEXT}. Keep only the commands.")
        return f"{UNKNOWN}{{{name}}}" if value is None else value

    def _expand_piece(self, piece: re.Match[str]) -> str:
        text, kind = piece[0], piece.lastgroup
        if kind in ("comment", "redirect"):
            return " "
        if kind == "open":  # only in a redirection or an array that is cut short
            return shlex.quote(text)
        if kind == "array":
            return shlex.quote(shlex.join(self.words(text[1:-1].replace("\\\n", " "))))
        if kind in ("variable", "double") and re.fullmatch(r'"?\$\{\w+\[[@*]\]\}"?', text):
            return self.lookup(text.strip('"'))
        if kind == "variable":
            value = self.lookup(text)
            is_assigned = re.search(
                r"(?<!\S)\w+=\S*$", piece.string[max(0, piece.start() - 200) : piece.start()]
            )
            whole = is_assigned or UNKNOWN in value or not text.startswith("$")
            return shlex.quote(value) if whole else shlex.join(value.split())
        if kind == "double" and re.fullmatch(_PLACEHOLDER, text[1:-1]):
            return shlex.quote(self.lookup(text[1:-1]))
        return shlex.quote(_IN_DOUBLE.sub(self._expand_quoted, text[1:-1])) if kind == "double" else text

    def _expand_quoted(self, match: re.Match[str]) -> str:
        text = match[0]
        if not text.startswith("\\"):
            return self.lookup(text)
        return "" if text[1] == "\n" else text[1] if text[1] in '$`"\\' else text
