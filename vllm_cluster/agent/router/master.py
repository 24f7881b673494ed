"""Talks to HAProxy's master process, which also reaches the workers that a reload has left to finish."""

from __future__ import annotations

import contextlib
import csv
import re
import socket
import time
from typing import NamedTuple

from ...contract.router import RUN
from ..host import nofollow
from ..host.folder import Folder

_ANSWER_SECONDS = 10
_RELOAD_SECONDS = 60


class Server(NamedTuple):
    backend: str
    name: str
    weight: int
    requests: int
    is_up: bool
    check: str


class Worker(NamedTuple):
    is_current: bool
    servers: list[Server]
    idle_clients: int


class Master:
    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self.name = folder, name

    def ask(self, command: str) -> str:
        """Empty if it does not answer."""
        said = b""
        # The held path is short, which a socket's must be.
        with contextlib.suppress(OSError), nofollow.held(self._folder.path, [RUN], None) as here:
            if (here / self.name).is_symlink():
                return ""
            with socket.socket(socket.AF_UNIX) as line:
                line.settimeout(_ANSWER_SECONDS)
                line.connect(str(here / self.name))
                line.sendall(f"{command}; quit\n".encode())
                for data in iter(lambda: line.recv(1 << 16), b""):
                    said += data
        return said.decode(errors="replace")

    def description(self) -> str | None:
        found = re.search(r"^description: (\w+)", self.ask("@1 show info"), re.M)
        return found[1] if found else None

    def workers(self) -> list[Worker]:
        current, old = _pids(self.ask("show proc"))
        return [_worker(self.ask(f"@!{pid} show stat"), pid in current) for pid in current + old]

    def servers(self) -> list[Server]:
        """Of the worker that takes new connections."""
        return _worker(self.ask("@1 show stat"), True).servers

    def reload(self, description: str) -> bool:
        """Whether a new worker has that config. If not, the old worker goes on."""
        before = _pids(self.ask("show proc"))[0]
        self.ask("reload")
        deadline = time.monotonic() + _RELOAD_SECONDS
        while time.monotonic() < deadline:
            processes = self.ask("show proc")
            if _pids(processes)[0] not in ([], before) and self.description() == description:
                return True
            if re.search(r"\[failed: [1-9]", processes):
                break
            time.sleep(0.05)
        return False


def running(folder: Folder) -> list[Master]:
    """Two while a new container starts beside the old one."""
    found = [Master(folder, name) for name in folder.names(RUN) if name.endswith(".sock")]
    return [master for master in found if master.ask("show proc")]


def _pids(processes: str) -> tuple[list[str], list[str]]:
    current, _, old = processes.partition("# old workers")
    return re.findall(r"^(\d+) +worker", current, re.M), re.findall(r"^(\d+) +worker", old, re.M)


def _worker(table: str, is_current: bool) -> Worker:
    rows = [row for row in csv.DictReader(table.lstrip("# ").splitlines()) if row.get("type")]
    servers = [
        Server(
            row["pxname"],
            row["svname"],
            int(row["weight"]),
            int(row["scur"]),
            # A new worker takes a server for up until its first check.
            is_up=not row["status"].startswith(("DOWN", "MAINT")) and row["check_status"].endswith("L7OK"),
            check=row["last_chk"] or row["check_desc"],
        )
        for row in rows
        if row["type"] == "2"
    ]
    clients = sum(int(row["scur"]) for row in rows if row["type"] == "0")
    return Worker(is_current, servers, max(0, clients - sum(server.requests for server in servers)))
