"""Turns a raw log into lines without colours, prefixes and stack frames."""

import itertools
import math
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]+")  # progress bars end their lines with \r
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_CONTROL = re.compile(_COLOUR.pattern + r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?"
_PROCESS = r"(?:(?:\([\w .=-]{1,60} pid=\d{1,9}[^)\r\n]{0,60}\)|\[rank\d{1,6}\]:) ?){0,4}"
_COMPOSE = r"(?:[\w.-]{1,60} {1,40}\| )?"
_PREFIX = re.compile(
    rf"{_COMPOSE}(?:(?P<stamp>{_STAMP})(?:Z|\+00:00)(?: |$))?{_PROCESS}"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)(?::  +| (?=\d\d-\d\d |\[)"
    r"(?:\d\d-\d\d [\d:.,]{8,15} )?(?:\[?[\w./-]{1,120}:\d{1,6}\] ?)?))?"
)
_FRAME = re.compile(r'[ |]*(?:File "|frame #\d)')
ROUTINE = ("DEBUG", "INFO", "WARNING")
_ROUTINE_STRETCH = re.compile(
    rf"^((?:{_STAMP}Z )?{_PROCESS}(?:{'|'.join(ROUTINE)})(?::  | \d\d-\d\d | \[)[^\r\n]*\r?\n)+", re.MULTILINE
)
_SKIPPED_END = 2000


class Line(NamedTuple):
    host: str
    number: int
    stamp: str  # of this line or the last one that had any; empty if none had
    level: str  # vLLM's log level, if the line has one
    message: str

    @property
    def time(self) -> float:
        """Seconds since the epoch. Lines of unknown time sort last."""
        whole, _, fraction = self.stamp.partition(".")
        try:
            moment = datetime.fromisoformat(whole).replace(tzinfo=timezone.utc)
        except ValueError:
            return math.inf
        return moment.timestamp() + float(f"0.{fraction}")


def prefix_of(raw: str) -> str:
    found = _PREFIX.match(_CONTROL.sub("", raw))
    return found[0] if found else ""


def without_routine(block: str) -> str:
    """Keeps the last of each stretch of routine lines, for its time."""
    return _ROUTINE_STRETCH.sub(r"\1", _COLOUR.sub("", block))


class LineReader:
    """Takes a log block by block."""

    def __init__(self, host: str) -> None:
        self._host, self._stamp = host, ""
        self._numbers = itertools.count()
        self._frame_indent = math.inf
        self._assertion = ""  # in the source of the last frame

    def read(self, block: str) -> Iterator[Line]:
        for raw in _LINE.findall(block):
            if not raw.isprintable():
                raw = _CONTROL.sub("", raw)
            prefix = _PREFIX.match(raw)
            assert prefix  # every part of it is optional
            self._stamp = prefix["stamp"] or self._stamp
            message = raw[prefix.end() :]
            indent = len(message) - len(message.lstrip(" |"))
            if _FRAME.match(message):
                self._frame_indent, self._assertion = indent, ""
            # What is deeper is the frame's source.
            elif indent > self._frame_indent:
                if message.startswith("assert ", indent):
                    self._assertion = message[indent:]
            elif message := message.strip(" \t|"):
                if message == "AssertionError" and self._assertion:
                    message += f": {self._assertion}"
                self._frame_indent, self._assertion = math.inf, ""
                yield Line(self._host, next(self._numbers), self._stamp, prefix["level"] or "", message)

    def skip(self, block: str) -> None:
        """Its last lines say what time it is, and whether a frame is open."""
        list(self.read("\n".join(block[-_SKIPPED_END:].splitlines()[-4:])))
