"""This node: what is staged on its disk, and the one run that it may have."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from dataclasses import replace

from ...contract import files
from ...contract.change import KEPT, PENDING, UNDONE
from ...contract.container import DIGEST_VARIABLE
from ...contract.launch import Launch, Member
from ...contract.status import (
    CONTAINER,
    HOLD,
    REQUEST,
    STAGED,
    Cause,
    NodeStatus,
    Order,
    Report,
    Staged,
    launch_of,
)
from ..engine.logs import Log
from ..host.folder import Folder
from ..service import switch
from . import causes
from .own_container import own_id
from .run import Run

_BLOCKED_SECONDS = 20
_SIGN_SECONDS = 1
_WATCHED = (STAGED.name, CONTAINER.name, REQUEST.name, HOLD.name, PENDING.name, files.TOKEN)


class Node:
    def __init__(self, folder: Folder, log: Log, zipapp: str, wake: threading.Event) -> None:
        self.folder, self.log, self.zipapp, self.wake = folder, log, zipapp, wake
        self.run: Run | None = None
        self.leaving = False
        self.settings = Staged()
        self.container = own_id()
        self._news_at = time.monotonic()
        self.has_run = False
        self._cause: Cause | None = None
        self._blocked_since: float | None = None
        self._stamps: list[tuple[int, int] | None] = []
        self._load()

    @property
    def idle(self) -> bool:
        return self.run is None

    def leave(self) -> None:
        self.leaving = True

    def refresh(self) -> None:
        if self.run and not self.run.is_alive():
            if self.run.may_have_failed:
                causes.look_for(self.run.id, self.zipapp, self._take_cause)
            self.run = None
        self._renew_container_if_needed()
        stamps = [_stamp(f"{self.folder.path}/{name}") for name in _WATCHED]
        if stamps != self._stamps:
            self._stamps, self._news_at = stamps, time.monotonic()
            self._load()

    def _take_cause(self, cause: Cause) -> None:
        self._cause = cause

    def _renew_container_if_needed(self) -> None:
        """Docker restarts a container whose supervisor leaves, and looks up its devices and mounts anew."""
        phase, now = self.run and self.run.phase, time.monotonic()
        self.has_run = self.has_run or self.run is not None
        self._blocked_since = (self._blocked_since or now) if phase == "blocked" else None
        stuck = self._blocked_since is not None and now - self._blocked_since > _BLOCKED_SECONDS
        # A container that has opened an Ascend card, if only to check it, keeps it from all others.
        if stuck or (self.held and self.has_run):
            self.leave()

    def hear(self, change: str | None, kept: bool | None) -> None:
        """The head's word on a change: its verdict, or None while it tries."""
        if not self.change or self.change.id != change:
            return
        with contextlib.suppress(OSError):
            if kept:
                switch.keep(self.folder, self.change.id)
                self._load()
            elif kept is not None:
                self._go_back(self.change.id, "the change did not come up")
            elif time.monotonic() - self._news_at > _SIGN_SECONDS:
                self._news_at = time.monotonic()
                # For the supervisor that stands by in the old container.
                os.utime(self.folder.path / PENDING.name)

    def go_back_if_abandoned(self) -> None:
        if self.held:
            self._news_at = time.monotonic()
        elif self.change and time.monotonic() - self._news_at > self.change.patience:
            with contextlib.suppress(OSError):
                self._go_back(self.change.id, f"nothing was heard of the change for {self.change.patience} s")

    def _go_back(self, change: str, reason: str) -> None:
        revision = switch.undo(self.folder, reason, change)
        if revision:
            self.log.note(f"back to the revision {revision}: {reason}")
        self._load()

    def takes_part(self, launch: Launch) -> bool:
        """Whether this is still the node's place in the group, and it is free to take it."""
        return self.in_use and bool(self.token) and not self.held and self._same_place(launch)

    def follow(self, order: Order) -> None:
        if self.run and self.run.id != order.run:
            self.run.stop(order.how or "now")
        elif self.run and order.go:
            self.run.go()
        # Ranks cannot rejoin, so a run that has begun without this node is not joined.
        elif self.idle and order.run and order.revision in self.revisions and not order.go:
            launch, fresh = self.revisions[order.revision], bool(order.fresh)
            self.run = Run(order.run, launch, fresh, self.folder, self.log, self.zipapp, self.wake.set)
            self.run.start()

    def status(self) -> NodeStatus:
        own, run = (sorted(self.revisions), self.image, self.held, self.leaving), self.run
        if run is None:
            return NodeStatus(*own, vllm=None)
        return NodeStatus(*own, run.id, run.launch.revision, run.phase, run.detail, run.vllm, bool(run.gate))

    def report(self, launch: Launch) -> Report:
        """To the head of that launch's group."""
        status = replace(self.status(), leaving=self.leaving or not self.takes_part(launch))
        activity = self.run.activity if self.run else 0
        member = Member(launch.node, launch.address)
        return Report(**vars(status), activity=activity, member=member, cause=self._cause)

    def _load(self) -> None:
        load = self.folder.load
        self.token = self.folder.read_text(files.TOKEN) or ""
        self.request, hold, container, settings = load(REQUEST), load(HOLD), load(CONTAINER), load(STAGED)
        self.held = hold.reason if hold else None
        self.holds = [hold.reason, *hold.also] if hold else []
        self.image = container.image if container else None
        self.settings = settings or self.settings
        self.staged = self._fitting(settings.revision) if settings else None
        # Where Docker does not show the id, the options tell the containers apart.
        named = bool(container and container.id == self.container) if self.container else bool(self.staged)
        self.in_use = named or container is None
        self.change, judged = load(PENDING), ((load(KEPT), True), (load(UNDONE), False))
        self.verdict = next(((change.id, kept) for change, kept in judged if change), None)
        found = [self._fitting(path.name) for path in self.folder.path.glob(f"{files.REVISIONS}/*")]
        self.revisions = {one.revision: one for one in found if self.image and one and self._same_place(one)}

    def _fitting(self, revision: str) -> Launch | None:
        """None unless it was planned for this container."""
        launch = self.folder.load(launch_of(revision))
        return launch if launch and launch.container.digest == os.environ.get(DIGEST_VARIABLE) else None

    def _same_place(self, launch: Launch) -> bool:
        return self.staged is not None and _place(launch) == _place(self.staged)


def _place(launch: Launch) -> tuple[str, list[Member], int]:
    return launch.node, launch.members, launch.group_port


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns
