"""Turns a raw log into lines without colours, prefixes and stack frames."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]+")  # progress bars end their lines with \r
_CONTROL = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PREFIX = re.compile(
    r"(?:(?P<stamp>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?)(?:Z|\+00:00)(?: |$))?"
    r"(?:(?:\([\w .-]{1,60} pid=\d{1,9}[^)]{0,60}\)|\[rank\d{1,6}\]:) ?){0,4}"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)(?::  +| (?=\d\d-\d\d |\[)"
    r"(?:\d\d-\d\d [\d:.,]{8,15} )?(?:\[?[\w./-]{1,120}:\d{1,6}\] ?)?))?"
)
_FRAME = re.compile(r'[ |]*(?:File "|frame #\d)')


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


def read_lines(host: str, text: str) -> Iterator[Line]:
    stamp = ""
    frame_indent = math.inf
    for number, found in enumerate(_LINE.finditer(text)):
        raw = found.group()
        if not raw.isprintable():
            raw = _CONTROL.sub("", raw)
        prefix = _PREFIX.match(raw)
        assert prefix  # every part of it is optional
        stamp = prefix["stamp"] or stamp
        message = raw[prefix.end() :]
        indent = len(message) - len(message.lstrip(" |"))
        if _FRAME.match(message):
            frame_indent = indent
        elif indent <= frame_indent and (message := message.strip(" \t|")):  # deeper: the frame's source
            frame_indent = math.inf
            yield Line(host, number, stamp, prefix["level"] or "", message)
