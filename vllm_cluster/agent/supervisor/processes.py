"""The engine's processes. The supervisor is process 1, so orphans come to it too."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import signal
import subprocess
import time

from ..engine.logs import Log
from ..host.shell import run, which
from ..host.text import text_of
from .output import Output

_PARENT, _SESSION = 1, 3
_DISK_SAMPLE_SECONDS = 5
_DISK_STEP_BYTES = 16 * 1024 * 1024
# With the host's IPC namespace, these would outlive a killed engine and fill /dev/shm.
_SHARED_SEGMENT = re.compile(r" (/dev/shm/(?:psm_|nccl-|VLLM_)\S+)$", re.MULTILINE)


class Processes:
    """For one thread alone, since `reap` collects every child."""

    def __init__(self, output: Output) -> None:
        self.disk_work = 0
        self._output = output
        self._children: dict[int, tuple[str, subprocess.Popen[bytes], bool]] = {}
        self._segments: set[str] = set()
        self._next_sample = 0.0

    def start(
        self, name: str, argv: list[str], env: dict[str, str], may_finish: bool = False
    ) -> subprocess.Popen[bytes]:
        # As UTF-8 bytes, whatever the image's locale.
        child = subprocess.Popen(
            [_bytes(word) for word in argv],
            env={_bytes(key): _bytes(value) for key, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._children[child.pid] = (name, child, may_finish)
        assert child.stdout
        self._output.follow(child.stdout)
        return child

    def reap(self) -> str | None:
        """How a process that should still be running ended, if one has."""
        ended = None
        with contextlib.suppress(ChildProcessError):
            for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
                if pid in self._children:
                    name, child, may_finish = self._children.pop(pid)
                    child.returncode = (
                        -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                    )
                    if child.returncode or not may_finish:
                        ended = ended or _ending(name, child.returncode)
        if time.monotonic() >= self._next_sample:
            self._next_sample = time.monotonic() + _DISK_SAMPLE_SECONDS
            self.disk_work = sum(map(_disk_bytes, descendants())) // _DISK_STEP_BYTES
        return ended

    def dump_stacks(self, log: Log) -> None:
        """Ends the processes: Python's fault handler prints their stacks as they abort."""
        for pid in descendants():
            log.note(f"process {pid} ({proc(pid, 'comm')}) waits in {proc(pid, 'wchan') or '?'}")
            if which("py-spy"):
                for line in run(
                    ["py-spy", "dump", "--native", "--pid", str(pid)], timeout=10
                ).text.splitlines():
                    log.write(line)
            with contextlib.suppress(OSError):
                # A core dump would be as large as the model.
                resource.prlimit(pid, resource.RLIMIT_CORE, (1, 1))
        self._note_segments()
        _signal(descendants(), signal.SIGABRT)
        self._wait_for_none(2)

    def end_all(self, grace: float) -> None:
        self._note_segments()
        _signal(list(self._children), signal.SIGTERM)
        deadline = time.monotonic() + grace
        while self._children and time.monotonic() < deadline:
            self.reap()
            time.sleep(0.02)
        while not self._wait_for_none(0.05):
            _signal(descendants(), signal.SIGKILL)
        self._output.settle()
        while self._segments:
            with contextlib.suppress(OSError):
                os.unlink(self._segments.pop())

    def _wait_for_none(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            self.reap()
            if not descendants():
                return True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)

    def _note_segments(self) -> None:
        for pid in descendants():
            self._segments.update(_SHARED_SEGMENT.findall(proc(pid, "maps")))


def descendants() -> list[int]:
    """An operator's `docker exec` is none, but a job that outlives its shell is, and ends with the engine.

    Nor are the tools that the supervisor runs for itself, which stay in its session.
    """
    children: dict[int | None, list[int]] = {}
    for pid in (int(entry) for entry in os.listdir("/proc") if entry.isdigit()):
        children.setdefault(parent_of(pid), []).append(pid)
    own_session = _stat(os.getpid(), _SESSION)
    found = [pid for pid in children.get(os.getpid(), []) if _stat(pid, _SESSION) != own_session]
    for pid in found:
        found += children.get(pid, [])
    return found


def parent_of(pid: int) -> int | None:
    return _stat(pid, _PARENT)


def _stat(pid: int, field: int) -> int | None:
    fields = proc(pid, "stat").rpartition(")")[2].split()
    return int(fields[field]) if fields else None


def _ending(name: str, status: int) -> str:
    return f"{name} was killed by signal {-status}" if status < 0 else f"{name} exited with status {status}"


def _disk_bytes(pid: int) -> int:
    return sum(map(int, re.findall(r"^(?:read|write)_bytes: (\d+)", proc(pid, "io"), re.MULTILINE)))


def proc(pid: int, name: str) -> str:
    return text_of(f"/proc/{pid}/{name}")


def _signal(pids: list[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
