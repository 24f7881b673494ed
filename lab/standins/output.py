"""Collects a command's output as pulumi-command does."""

import json
import threading
from collections.abc import Callable

from .resource import Call, Failure, Properties

_LONGEST_LINE = 64 * 1024
Reader = Callable[[int], bytes]


class Output:
    def __init__(self, call: Call, logging: str) -> None:
        self._call = call
        self._logged = ("stdout", "stderr") if logging == "stdoutAndStderr" else (logging,)
        self._text = {"stdout": bytearray(), "stderr": bytearray(), "both": bytearray()}
        self._would_hang = False

    def collect(self, feed_stdin: Callable[[], None], stdout: Reader, stderr: Reader) -> None:
        """Return when both streams have ended."""
        threading.Thread(target=feed_stdin, daemon=True).start()
        errors = threading.Thread(target=self._drain, args=("stderr", stderr), daemon=True)
        errors.start()
        self._drain("stdout", stdout)
        errors.join()

    def result(self, command: str, error: str | None) -> Properties:
        if self._would_hang:
            raise Failure("the command logged over 64 KiB without a newline, which hangs the real plugin")
        if error:
            quoted = json.dumps(command, ensure_ascii=False)
            raise Failure(f"{error}: running {quoted}:\n{self._decoded('both')}")
        return {stream: self._decoded(stream).removesuffix("\n") for stream in ("stdout", "stderr")}

    def _decoded(self, stream: str) -> str:
        return self._text[stream].decode(errors="replace")

    def _drain(self, stream: str, read: Reader) -> None:
        unfinished = b""
        while chunk := read(32768):
            self._text[stream] += chunk
            self._text["both"] += chunk
            if stream in self._logged and not self._would_hang:
                *lines, unfinished = pieces = (unfinished + chunk).split(b"\n")
                self._would_hang |= max(map(len, pieces)) >= _LONGEST_LINE
                for line in lines:
                    self._call.status(line.decode(errors="replace").removesuffix("\r"))
        if unfinished and not self._would_hang:
            self._call.status(unfinished.decode(errors="replace"))
