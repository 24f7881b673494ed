"""One SSH connection to one host, running this program's own agent from memory."""

import inspect
import json
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ..agent.host.folder import Folder
from ..agent.session import MARK, SILENCE_SECONDS, takes_folder
from ..contract.codec import dumps, reader_for
from ..contract.target import Target
from . import sharing, ssh
from .bundle import PRELUDE, zipapp
from .failures import explain
from .ssh import HostError

# The agent arrives on stdin and lives in an unnamed file, so a session needs and leaves nothing on the host.
_BOOT = """\
import os, sys
left = int(sys.stdin.buffer.raw.readline() or sys.exit())
for place in ("/dev/shm", "/tmp", "/var/tmp", "."):
    try: file = os.open(place, os.O_TMPFILE | os.O_RDWR, 0o600); os.posix_fallocate(file, 0, left); break
    except OSError: pass
else: sys.exit("no temporary folder has room for the agent")
while left: left -= os.write(file, os.read(0, left)) or sys.exit()
sys.path.insert(0, "/proc/self/fd/%d" % file)
from vllm_cluster.agent.session import serve
serve()
"""
_LOGIN_SECONDS = 30
_KEPT_BYTES = 4096

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T", bound=Target, covariant=True)


class Unreachable(HostError):
    """The connection could not be made, or ended."""


class Session(Generic[T]):
    def __init__(
        self, target: T, on_progress: Callable[[str], None] | None = None, role: sharing.Role = "join"
    ) -> None:
        self.target = target
        self.name, self.ssh, self.folder = target.name, target.ssh, target.folder
        self.patience: float | None = None
        """Seconds that a call may take. After them, the connection is closed."""
        self.clock_ahead = 0.0
        """Seconds by which the host's clock is ahead of ours."""
        self.login_output = ""
        """What the login printed before the agent began."""
        self.wanted = False
        """Opened, and not closed on purpose since."""
        self._role = role
        self._on_progress = on_progress
        self._process: subprocess.Popen[bytes] | None = None
        self._calling = threading.Lock()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()

    def open(self, timeout: float = _LOGIN_SECONDS) -> "Session[T]":
        """Connect, or connect again."""
        self._disconnect()
        self.wanted = True
        self._logs = tempfile.TemporaryDirectory(prefix="vllm-cluster-")
        boot = ["python3", "-IS", "-c", PRELUDE + _BOOT]
        argv = ssh.command(self.ssh, boot, log=f"{self._logs.name}/ssh")
        # For each option, ssh takes the first value that it is given.
        argv[1:1] = sharing.options(self.target, self._role)
        # A second attempt follows a reboot, which the shared connection may not have noticed.
        self._role = "alone" if self._role == "join" else self._role
        with open(f"{self._logs.name}/stderr", "wb") as stderr:
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
            )
        self._messages, self._requests = queue.SimpleQueue(), queue.SimpleQueue()
        threading.Thread(target=_write_requests, args=(self._process, self._requests), daemon=True).start()
        printed = bytearray()
        threading.Thread(
            target=_read_messages, args=(self._process, self._messages, printed), daemon=True
        ).start()
        # Packed only now, while ssh logs in.
        agent = b"%d\n%b" % (len(zipapp()), zipapp())
        self.clock_ahead = self._exchange(agent, timeout)["time"] - time.time()
        # The agent starts each message on a new line.
        self.login_output = printed.removesuffix(b"\n").decode(errors="replace")
        return self

    @overload
    def call(
        self, function: Callable[Concatenate[Folder, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    @overload
    def call(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs a function of the agent on the host. Raises HostError if it refuses."""
        assert function.__module__.startswith("vllm_cluster.agent."), f"{function} is not on the host"
        names = list(inspect.signature(function).parameters)[takes_folder(function) :]
        request = {
            "function": f"{function.__module__}:{function.__name__}",
            "folder": self.folder,
            "arguments": dict(zip(names, args, strict=False)) | kwargs,
        }
        answer = self._exchange(f"{dumps(request)}\n".encode(), self.patience)
        return reader_for(function.__annotations__["return"], function.__module__)(answer)

    def log(self, name: str) -> str:
        """What ssh wrote: `ssh`, `ssh.jump` or `stderr`."""
        path = Path(self._logs.name, name)
        return path.read_text(errors="replace") if path.exists() else ""

    def close(self) -> None:
        self.wanted = False
        self._disconnect()

    def _disconnect(self) -> None:
        process, self._process = self._process, None
        if process:
            process.terminate()
            process.wait()
            self._requests.put(None)
            self._logs.cleanup()

    def _exchange(self, request: bytes, timeout: float | None) -> Any:
        deadline = None if timeout is None else time.monotonic() + timeout
        with self._calling:
            if self._process is None:
                raise Unreachable(f"{self.name}: the connection is closed. Try again.")
            self._requests.put(request)
            while True:
                message = self._next_message(deadline)
                if "error" in message:
                    raise HostError(f"{self.name}: {message['error']}")
                if "result" in message:
                    return message["result"]
                if self._on_progress:
                    self._on_progress(f"{self.name}: {message['progress']}")

    def _next_message(self, deadline: float | None) -> dict[str, Any]:
        try:
            message = self._messages.get(timeout=deadline and max(0, deadline - time.monotonic()))
            output = "" if message else "\n".join(map(self.log, ("ssh", "ssh.jump", "stderr")))
        except queue.Empty:
            message, output = None, "no answer in time"
        if message is None:
            self._disconnect()
            raise Unreachable(f"{self.name}: {explain(self.ssh, output)}")
        return message


def _write_requests(process: "subprocess.Popen[bytes]", requests: "queue.SimpleQueue[bytes | None]") -> None:
    """In a thread, since a host may never read. An empty line tells the agent that we are still here."""
    assert process.stdin
    with suppress(OSError), process.stdin:
        request = requests.get()
        while request is not None:
            process.stdin.write(request)
            process.stdin.flush()
            try:
                request = requests.get(timeout=SILENCE_SECONDS / 6)
            except queue.Empty:
                request = b"\n"


def _read_messages(
    process: "subprocess.Popen[bytes]",
    messages: "queue.SimpleQueue[dict[str, Any] | None]",
    printed: bytearray,
) -> None:
    """`printed` gets what came before the first message."""
    assert process.stdout
    mark, begun = MARK.encode(), False
    with process.stdout:
        for line in process.stdout:
            if line.startswith(mark) and line.endswith(b"\n"):
                begun = True
                messages.put(json.loads(line[len(mark) :]))
            elif not begun:
                printed += line[: _KEPT_BYTES - len(printed)]
    process.wait()
    messages.put(None)
