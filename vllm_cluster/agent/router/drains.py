"""Which groups are drained. A drain is a lock that an SSH session holds, so it ends with that session."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal

from ..host.folder import Folder
from . import master
from .backends import WEIGHT

_PREFIX = "drain-"


def current(folder: Folder) -> list[str]:
    locks = [name for name in folder.names("locks") if name.startswith(_PREFIX)]
    return [name[len(_PREFIX) :] for name in locks if folder.is_locked(name)]


def begin(folder: Folder, groups: list[str]) -> None:
    with folder.lock():
        # An earlier holder is left with a lock on nothing.
        _forget(folder, groups)
        locks = [os.open(folder.make(f"locks/{_PREFIX}{group}"), os.O_RDONLY) for group in groups]
        for lock in locks:
            fcntl.flock(lock, fcntl.LOCK_EX)
        _hand_to_watcher(folder, locks)
        apply(folder)


def end(folder: Folder, groups: list[str]) -> None:
    with folder.lock():
        _forget(folder, groups)
        apply(folder)


def apply(folder: Folder) -> None:
    """Makes the running router agree with the locks. The caller holds the folder's."""
    drained = current(folder)
    for one in master.running(folder):
        for server in one.servers():
            weight = 0 if server.name in drained else WEIGHT
            if server.weight != weight:
                one.ask(f"@1 set weight {server.backend}/{server.name} {weight}")


def _forget(folder: Folder, groups: list[str]) -> None:
    for group in groups:
        folder.remove(f"locks/{_PREFIX}{group}")


def _hand_to_watcher(folder: Folder, locks: list[int]) -> None:
    """A detached process keeps the locks until this one ends, however it does, and then ends the drain."""
    session_ended, _kept_open = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.setsid()
            for number in (signal.SIGHUP, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            if not os.fork():
                _watch(folder, locks, session_ended)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    for descriptor in (*locks, session_ended):
        os.close(descriptor)


def _watch(folder: Folder, locks: list[int], session_ended: int) -> None:
    # The session's own descriptors would keep its connection, its lease and its locks alive.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {*locks, session_ended}:
        with contextlib.suppress(OSError):
            os.close(descriptor)
    os.read(session_ended, 1)
    for lock in locks:
        os.close(lock)
    if folder.path.is_dir():
        with folder.lock(quiet=True):
            apply(folder)
