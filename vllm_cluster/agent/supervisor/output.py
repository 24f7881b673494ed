"""Reads what the engine prints: into the log, without secrets, and for signs of progress."""

from __future__ import annotations

import os
import re
import threading
from typing import IO

from ..logs import Log

_MAX_LINE_BYTES = 64 * 1024
_REMEMBERED_LINES = 2000

_STAGES = [
    (re.compile(r"Loading \w+ (?:checkpoint )?shards?\s*:\s*(\d+)%"), "loading weights"),
    (re.compile(r"Capturing (?:CUDA|ACL|NPU) graph.*?(\d+)%"), "capturing graphs"),
    (re.compile(r"Starting to load model()"), "loading weights"),
    (re.compile(r"Loading weights took()|Model loading took()"), "profiling and compiling"),
    (re.compile(r"KV cache size()|init engine .* took()"), "warming up"),
    (re.compile(r"Application startup complete()"), "listening"),
]
# An engine that is stuck goes on saying these.
_IDLE_TALK = re.compile(r'[Ww]aiting|"GET /|No available shared memory|Avg prompt throughput|\(autoscaler')
_CLOCK = re.compile(r"[\d-]+[ T]\d\d:\d\d:\d\d[.,\d]*|\d+:\d\d<")


class Output:
    def __init__(self, log: Log) -> None:
        self.secrets: list[str] = []
        self.stage = ""
        self.news = 0
        """Counts lines that say something new."""
        self._log = log
        self._seen: set[int] = set()
        self._readers: list[threading.Thread] = []

    def follow(self, pipe: IO[bytes]) -> None:
        reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        reader.start()
        self._readers.append(reader)

    def settle(self) -> None:
        """Give the last words of an ended process a moment to reach the log."""
        for reader in self._readers:
            reader.join(0.1)

    def _read(self, pipe: IO[bytes]) -> None:
        rest = b""
        with pipe:
            for chunk in iter(lambda: os.read(pipe.fileno(), _MAX_LINE_BYTES), b""):
                # Progress bars end their lines with a carriage return.
                *lines, rest = re.split(rb"[\r\n]", rest + chunk)
                if len(rest) > _MAX_LINE_BYTES:
                    lines, rest = [*lines, rest], b""
                for line in lines:
                    self.take(line.decode(errors="replace"))
        self.take(rest.decode(errors="replace"))

    def take(self, line: str) -> None:
        if not line.strip():
            return
        for secret in self.secrets:
            line = line.replace(secret, "[secret]")
        self._log.write(line)
        self._notice(line[:500])

    def _notice(self, line: str) -> None:
        for pattern, stage in _STAGES:
            match = pattern.search(line)
            if match:
                self.stage = f"{stage} {int(match.group(1)) // 10 * 10}%" if match.group(1) else stage
        gist = hash(_CLOCK.sub("", line))
        if gist not in self._seen and not _IDLE_TALK.search(line):
            if len(self._seen) >= _REMEMBERED_LINES:
                self._seen.clear()
            self._seen.add(gist)
            self.news += 1
