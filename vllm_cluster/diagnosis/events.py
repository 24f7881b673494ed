"""Finds what went wrong in one node's log."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import TextIO

from ..agent.engine import vllm_versions
from .blocks import Shapes, blocks, shape_of
from .codes import CANN_CODE, SCHEMES, Scheme, codes_in
from .lines import ROUTINE, Line, LineReader, without_routine
from .signatures import GAP, Matcher, Signature, signatures

STALLED_LOAD = "stalled-shard-load"
_WIDTH = 400  # of a quoted line
_CONTEXT_LINES = 5
_MOST_UNKNOWN = 50  # distinct errors kept of each rank, since only the first ones are shown

_SUPERVISOR = "[vllm-cluster] "
_NO_PROGRESS = _SUPERVISOR + "the start made no progress"
_BAR = re.compile(
    vllm_versions.LOADING_BAR
    + r"[^|]{0,20}\|(?:[^|]{0,200}\|)? (?P<done>[\d.]{1,9}[kMGT]?)/(?P<all>[\d.]{1,9}[kMGT]?)"
)
_LOADED = re.compile(f"{vllm_versions.LOADED}|(?P<ready>{vllm_versions.LISTENING})")
_EXCEPTION = re.compile(
    r"(?:[\w.]{0,120}(?:Error|Exception)(?::|$)|Value error, |Assertion failed|Fatal Python error: )"
    r"|what\(\): "
    r"|.{0,200}?(?:\berror: |Segmentation fault|Bus error|Illegal instruction|command not found|\bKilled\b)"
)
_TROUBLE = re.compile(
    r"\b(?:ERROR|FATAL|PANIC|CRITICAL|NCCL WARN)\b|^\[[EF]\d{3,4} |^terminate called|: Permission denied$"
)
_WARNING = re.compile(r"^\[?W\d{0,4} |Warning: |\b(?:WARNING|INFO|DEBUG)\b|Retrying")
_ERROR_WORD = re.compile(r"(?:Error|Exception|[Ee]rror)(?::|, | while)|Bus error|Killed|what\(\): ")
_SUPERVISOR_TROUBLE = re.compile(r"\b(?:failed|killed|lost|hung|died|cannot|exited)\b")
# A library's own report, as opposed to the exception that passes it on. CANN's come innermost first.
_CANN_REPORT = re.compile(CANN_CODE + r"|\[FUNC:\w|^\[ERROR\] [A-Z_]{2,12}\(\d")
_NETWORK_REPORT = re.compile(r"NCCL WARN \S|\bUCX +ERROR |:\d+: (?:non-zero status:|NULL value) \S")
_CANN_HEADING = re.compile(CANN_CODE + r"\)?:? ?(?:Inner Error.{0,40})?$")
_WRAPS_CANN = re.compile(r"NPU function error|Inner error is reported as above|\bERR\d{5} [A-Z]")
_ADVICE = ("Possible Cause:", "Solution:")  # CANN's lists of what else might be wrong
# What vLLM prints after any failure.
_ECHO = re.compile(
    r"EngineDeadError|Engine core initialization failed|Executor failed|WorkerProc initialization failed"
    r"|Engine process failed to start|CancelledError|^TimeoutError$|^RuntimeError: cancelled"
    r"|Worker failed with error ''"
)
_FILLER = (
    "Fatal Python error: Aborted",  # heads the stacks that the supervisor asks of every node
    "Traceback (most recent",
    "During handling of",
    "The above exception",
    "Dumping ",
    "Exception ignored",
)


class Rank(IntEnum):
    """How much a line explains, best first."""

    CAUSE = 0
    REASON = 1  # the innermost message of a library
    UNKNOWN_ERROR = 2
    WRAPPER = 3  # passes on a library's failure
    CONSEQUENCE = 4
    TROUBLE = 5  # says that something failed, but not why


@dataclass(frozen=True)
class Event:
    line: Line
    rank: Rank
    signature: Signature | None = None
    context: str = ""  # the line and the next few, where a message's figures are
    presumed: bool = False  # inferred from where the log ends
    meaning: str = ""  # of the vendor's code on the line
    by_code: bool = False  # no phrase matched
    wraps: bool = False  # a library's own report near it tells more


def find_events(host: str, log: TextIO) -> list[Event]:
    """The log's failures, each known one once. Memory stays small, whatever the log's size."""
    reader, shapes, search = LineReader(host), Shapes(), _Search()
    for block in blocks(log):
        repeated = shapes.if_all_seen(block)
        if repeated is not None and not _tells_of_start(repeated) and not search.may_find(repeated, block):
            reader.skip(block)
            continue
        ready_at = search.ready_at
        search.take(list(reader.read(block if _tells_of_start(block) else without_routine(block))))
        if search.ready_at != ready_at:
            # What was harmless before the server came up is news again.
            shapes = Shapes()
    return search.finish()


def _tells_of_start(text: str) -> bool:
    """Such lines count each time, and also at a routine level."""
    loads = "oading " in text and (_BAR.search(text) or re.search(vllm_versions.LOADED, text))
    return bool(loads or _NO_PROGRESS in text or re.search(vllm_versions.LISTENING, text))


@cache
def _numbered_phrases() -> list[tuple[str, str, str]]:
    """A signature's id, a part of its phrase that has digits, and that part's shape."""
    parts = (
        (one.id, part) for one in signatures().values() for text in one.match for part in text.split(GAP)
    )
    return [(id, part, shape_of(part).decode()) for id, part in parts if re.search(r"\d", part)]


class _Search:
    def __init__(self) -> None:
        self.ready_at = -1
        self._loading: Line | None = None  # the last progress line of an unfinished load
        self._stall: Event | None = None
        self._waiting: list[Line] = []  # for the lines that follow them
        self._known: dict[str, Event] = {}
        self._unknown: dict[Rank, dict[str | bytes, Event]] = {rank: {} for rank in Rank}
        self._previous = ""
        self._codes: set[tuple[int, str]] = set()  # in repeated blocks, for each start

    def may_find(self, shapes: str, block: str) -> bool:
        """In lines that differ from earlier ones only by their numbers, as error codes do."""
        codes = {(self.ready_at, code.meaning) for code in codes_in(block, _schemes_in(shapes))}
        has_new_code = not codes <= self._codes
        self._codes |= codes
        return has_new_code or any(
            shape in shapes and id not in self._known and part in block
            for id, part, shape in _numbered_phrases()
        )

    def take(self, lines: list[Line]) -> None:
        followed = map(self._follow_start, lines)
        # Routine lines quote prompts and harmless errors.
        self._waiting += [
            line for line in followed if line.level not in ROUTINE and " NCCL INFO " not in line.message
        ]
        self._judge(len(self._waiting) - _CONTEXT_LINES)

    def finish(self) -> list[Event]:
        self._judge(len(self._waiting))
        stall = self._stall or (self._loading and _stalled_load(self._loading, presumed=True))
        unknown = [event for events in self._unknown.values() for event in events.values()]
        return [*([stall] if stall else []), *self._known.values(), *unknown]

    def _follow_start(self, line: Line) -> Line:
        message = line.message
        if "oading " in message and (bar := _BAR.search(message)):
            self._loading = line if bar["done"] != bar["all"] else None
            return line._replace(message=message[bar.end() :])  # an error may follow on the bar's line
        if loaded := _LOADED.match(message):
            self._loading = None
            self.ready_at = line.number if loaded["ready"] else self.ready_at
        elif self._loading and message.startswith(_NO_PROGRESS):
            self._stall = self._stall or _stalled_load(self._loading, presumed=False)
        return line

    def _judge(self, count: int) -> None:
        lines, count = self._waiting, max(0, count)
        self._known = {id: one for id, one in self._known.items() if not self._is_over(id, one.line)}
        matcher = Matcher(line.message for line in lines[:count])
        schemes = _schemes_in("\n".join(line.message for line in lines[:count]))
        for index, line in enumerate(lines[:count]):
            following = lines[index + 1 : index + 1 + _CONTEXT_LINES]
            event = _known_error(line, following, matcher, schemes)
            if event and event.signature and not self._is_over(event.signature.id, line):
                self._known.setdefault(event.signature.id, event)
            if _is_reason(line.message, self._previous):
                # Every rank says the same, with its own numbers.
                self._keep(line, Rank.REASON, shape_of(line.message[:_WIDTH]))
            elif not event and (rank := _rank_unknown(line, following)) is not None:
                self._keep(line, rank, line.message[:_WIDTH])
            self._previous = line.message
        self._waiting = lines[count:]

    def _keep(self, line: Line, rank: Rank, key: str | bytes) -> None:
        if len(self._unknown[rank]) < _MOST_UNKNOWN:
            self._unknown[rank].setdefault(key, Event(_clipped(line, 0), rank))

    def _is_over(self, id: str, line: Line) -> bool:
        return signatures()[id].transient and line.number < self.ready_at


def _stalled_load(line: Line, *, presumed: bool) -> Event:
    line = _clipped(line, line.message.find("oading "))
    return Event(line, Rank.CAUSE, signatures()[STALLED_LOAD], line.message, presumed)


def _schemes_in(text: str) -> tuple[Scheme, ...]:
    return tuple(scheme for scheme in SCHEMES if scheme.is_in(text))


def _known_error(
    line: Line, following: list[Line], matcher: Matcher, schemes: tuple[Scheme, ...]
) -> Event | None:
    """By a phrase, or else by a vendor's code. Whatever only wraps another error comes last."""
    if line.message.startswith(_ADVICE):
        return None
    codes, phrase = codes_in(line.message, schemes), matcher.match(line.message)
    # Healthy programs also warn of a refused address or a missing module, and then go on.
    if phrase and phrase[0].general and not _is_error(line):
        phrase = None
    hits = [*([phrase] if phrase else []), *((signatures()[code.family], code.position) for code in codes)]
    if not hits:
        return None
    signature, position = hit = min(hits, key=lambda hit: (hit[0].wrapper, hit[0].general))
    context = [_window(line.message, position, 4 * _WIDTH), *(after.message[:_WIDTH] for after in following)]
    rank = Rank.WRAPPER if signature.wrapper else Rank.CONSEQUENCE if signature.consequence else Rank.CAUSE
    meaning = next((code.meaning for code in codes if code.family == signature.id), "")
    by_code, quoted = hit != phrase, _clipped(line, position)
    wraps = any(code.wraps for code in codes) if by_code else signature.wrapper
    return Event(quoted, rank, signature, "\n".join(context), meaning=meaning, by_code=by_code, wraps=wraps)


def _is_error(line: Line) -> bool:
    start = line.message[: 4 * _WIDTH]
    return not _WARNING.search(start) and bool(_ERROR_WORD.search(start) or _is_reason(start, ""))


def _is_reason(message: str, previous: str) -> bool:
    if previous == "Last error:":  # torch's heading for NCCL's own words
        return not (message.startswith(_FILLER) or _EXCEPTION.match(message))
    start = message[: 4 * _WIDTH]
    return bool(
        _NETWORK_REPORT.search(start) or (_CANN_REPORT.search(start) and not _CANN_HEADING.search(start))
    )


def _rank_unknown(line: Line, following: list[Line]) -> Rank | None:
    start = line.message[:_WIDTH]
    if start.startswith(_FILLER) or "Warning: " in start:
        return None
    if start.startswith(_SUPERVISOR):
        return Rank.TROUBLE if _SUPERVISOR_TROUBLE.search(start) else None
    if _WRAPS_CANN.search(start) and "ERR99999" not in start:  # which ends any Python error on Ascend
        return Rank.WRAPPER
    if _EXCEPTION.match(start):
        if _ECHO.search(start):
            return Rank.TROUBLE
        wraps = any(_CANN_REPORT.search(after.message[:_WIDTH]) for after in following[:3])
        return Rank.WRAPPER if wraps else Rank.UNKNOWN_ERROR
    return Rank.TROUBLE if line.level or _TROUBLE.search(start) else None


def _clipped(line: Line, position: int) -> Line:
    return line._replace(message=_window(line.message, position, _WIDTH))


def _window(text: str, position: int, width: int) -> str:
    """At most `width` characters around `position`, with a mark where text is left out."""
    start = 0 if len(text) <= width or position < width // 2 else position - width // 4
    return (
        ("..." if start else "") + text[start : start + width] + ("..." if start + width < len(text) else "")
    )
