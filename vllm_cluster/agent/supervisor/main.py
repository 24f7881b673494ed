"""The supervisor's loop."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time

from ...contract import files
from ...contract.container import DIGEST_VARIABLE
from ...contract.status import MOUNTS, STATUS, Status
from ..engine.logs import Log
from ..host import mounts
from ..host.folder import Folder
from .environment import raise_open_files
from .exporter import Exporter
from .head import Head
from .node import Node
from .own_container import follows_another_agent
from .worker import Worker

_TICK_SECONDS = 0.25
_HANDOVER_SECONDS = 0.05


def supervise(folder: Folder, zipapp: str) -> None:
    wake = threading.Event()
    node = Node(folder, Log(folder), zipapp, wake)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: node.leave())
    # As root in the container, but for a login user who must read these files.
    os.umask(0o022)
    raise_open_files()
    # One that has come from an earlier agent may keep cards, which only the container's restart frees.
    if not node.in_use and follows_another_agent():
        return
    with folder.lock(files.lock_of(node.container or os.environ.get(DIGEST_VARIABLE, ""))):
        _stand_by(node)
        if node.leaving:
            return
        with folder.lock("supervisor"):
            folder.remove(STATUS.name)
            with contextlib.suppress(OSError):
                folder.save(MOUNTS, mounts.folders_here(), durable=False)
            _loop(node, wake)


def _stand_by(node: Node) -> None:
    """Until this container is the one in use, and the supervisor of the other has left."""
    while not node.leaving and (not node.in_use or node.folder.is_locked("supervisor")):
        time.sleep(_HANDOVER_SECONDS if node.in_use else _TICK_SECONDS)
        node.refresh()
        node.go_back_if_abandoned()


def _loop(node: Node, wake: threading.Event) -> None:
    role: Head | Worker | None = None
    published, exporter = None, Exporter(node)
    while True:
        wake.clear()
        node.refresh()
        if not node.in_use:
            node.leave()
        if node.idle and node.leaving:
            return
        if node.idle:
            _become_newest_agent(node)
        if role and node.idle and not node.takes_part(role.launch):
            role.close()
            role = None
        if role is None and node.staged and node.takes_part(node.staged):
            role = (Head if node.staged.role == "head" else Worker)(node, node.staged)
        group = role.step() if role else None
        node.go_back_if_abandoned()
        status = Status(os.path.basename(node.zipapp), node.status(), group)
        exporter.tell(status, role.health if isinstance(role, Head) else None)
        published = _publish(node, status, published)
        wake.wait(_TICK_SECONDS)


def _become_newest_agent(node: Node) -> None:
    """Only between runs, so that an upgrade never restarts an engine."""
    newest = os.path.realpath(node.folder.path / files.AGENT)
    if newest != node.zipapp and os.path.isfile(newest):
        node.log.note(f"changing to {os.path.basename(newest)}")
        os.execv(sys.executable, [sys.executable, newest, "supervise"])


def _publish(node: Node, status: Status, published: Status | None) -> Status | None:
    try:
        if status != published:
            node.folder.save(STATUS, status, durable=False)
        else:
            # Tells readers that it still holds.
            os.utime(node.folder.path / STATUS.name)
    except OSError:
        # Better none than an old one, and removing needs no room.
        with contextlib.suppress(OSError):
            node.folder.remove(STATUS.name)
        return None
    return status
