"""Asks things of the supervisor, and reads its answers, through files in the shared folder."""

from __future__ import annotations

import os
import time

from ...contract import driver, files
from ...contract.change import PENDING
from ...contract.service import CLAIM, TAKEN_OVER, Claim
from ...contract.status import (
    GROUP,
    HOLD,
    PAUSE,
    REQUEST,
    STAGED,
    STATUS,
    Activation,
    Hold,
    NodeStatus,
    Status,
)
from ..host.folder import Folder
from ..report import Refusal
from . import claims, liveness

_POLL_SECONDS = 0.05
_RESUME_SECONDS = 60
# Above the longest drain.
_STOP_SECONDS = 900
# A busy disk can keep a supervisor silent for a while.
_SILENCE_SECONDS = 60
_VITAL = (STATUS, GROUP, HOLD, REQUEST, CLAIM)


def status(folder: Folder) -> Status | None:
    """None unless a supervisor is running. It never gives a status that is out of date."""
    if not _supervised(folder):
        return None
    silence = liveness.silence(folder)
    return Status(node=NodeStatus(phase="silent"), silence=silence) if silence else folder.load(STATUS)


def heard_status(folder: Folder) -> Status | None:
    """For one who waits on the supervisor: a short silence is sat out, and a long one refused."""
    deadline = time.monotonic() + _SILENCE_SECONDS
    while True:
        found = status(folder)
        if not (found and found.silence):
            return found
        if time.monotonic() > deadline:
            raise Refusal(f"{found.silence}. Then try again.")
        time.sleep(_POLL_SECONDS)


def next_status(folder: Folder, known: Status | None, seconds: float) -> Status | None:
    deadline = time.monotonic() + seconds
    current = heard_status(folder)
    while current == known and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        current = heard_status(folder)
    return current


def staged(folder: Folder) -> str | None:
    found = folder.load(STAGED)
    return found.revision if found else None


def active(folder: Folder) -> str | None:
    group = folder.load(GROUP)
    return group.active if group else None


def activate(folder: Folder, revision: str | None, restart: bool = False, fresh: bool = False) -> str:
    """Returns the id that the head's outcome will carry. No revision means the active one."""
    revision = revision or active(folder)
    if not revision:
        raise Refusal("no revision is active here. Run `pulumi up` first.")
    request = os.urandom(8).hex()
    folder.save(REQUEST, Activation(request, revision, restart, fresh))
    return request


def hold(folder: Folder, reason: str) -> None:
    """Stop the group, and keep it down until `resume`. Returns when this host's engine is gone."""
    if not folder.path.is_dir():
        raise Refusal(
            f"nothing was stopped here, since {folder.path} does not exist. "
            "Check that the stack is deployed, and that stateDir and ssh.user are as at its last `pulumi up`."
        )
    _save_holds(folder, {*holds(folder), reason})
    deadline = time.monotonic() + _STOP_SECONDS
    while _supervised(folder):
        try:
            node = (heard_status(folder) or Status()).node
        except Refusal as refusal:
            raise Refusal(f"the stop is ordered and stays so, but is not confirmed: {refusal}") from None
        if node.held and node.phase == "idle":
            return
        if time.monotonic() > deadline:
            raise Refusal("the engine does not stop. Look for its processes in state D, and reboot the host.")
        time.sleep(_POLL_SECONDS)


def holds(folder: Folder) -> list[str]:
    """Every reason for which the service is kept down. Unfinished changes come first."""
    found = folder.load(HOLD)
    return [found.reason, *found.also] if found else []


def hold_of(folder: Folder) -> str | None:
    return next(iter(holds(folder)), None)


def stopped(folder: Folder) -> bool:
    """On purpose, by `vllm-cluster stop`."""
    return "stop" in holds(folder)


def stays_stopped(folder: Folder, revision: str) -> bool:
    """Only a new revision starts a stopped stack, or a change that nothing but a start can finish."""
    unfinished = "takeover" in holds(folder) or folder.load(PENDING) is not None
    return stopped(folder) and not unfinished and active(folder) == revision


def keep_only_stop(folder: Folder) -> None:
    """`up` has finished its work on a stack that stays stopped."""
    require_no_installer(folder)
    if holds(folder) not in ([], ["stop"]):
        _save_holds(folder, {"stop"})


def stop(folder: Folder) -> None:
    hold(folder, "stop")
    claims.release(folder)


def pause(folder: Folder) -> None:
    """A host that joined a paused group has nothing to stop."""
    if folder.path.is_dir():
        hold(folder, PAUSE)
        claims.release(folder)


def require_no_installer(folder: Folder) -> None:
    """An installer outlives a cancelled `up`."""
    if folder.is_locked(driver.LOCK):
        raise Refusal(
            f"a driver installer is still running (see {folder.path}/{driver.INSTALLER_LOG}). "
            "When it has ended, run `pulumi up`."
        )


def require_startable(folder: Folder) -> None:
    """By hand, only a `stop` is undone. Any other hold is for `up` to lift, once it has finished its work."""
    require_no_installer(folder)
    reason = hold_of(folder)
    if reason == PAUSE:
        raise Refusal("its group is paused. Remove `paused` from the stack file, and run `pulumi up`.")
    if reason not in (None, "stop"):
        raise Refusal(f"it is held down by an unfinished {reason} change. Run `pulumi up` to finish that.")


def require_room(folder: Folder) -> None:
    """An engine that runs needs no disk, but one that starts does."""
    problem = folder.write_problem()
    if problem:
        raise Refusal(
            f"nothing was stopped, since the engine might not come back: {problem}. Then try again."
        )


def resume(folder: Folder) -> None:
    """Returns when the supervisor has seen it, so that its next status is not about the hold."""
    folder.set_aside(*_VITAL)
    folder.remove(HOLD.name)
    deadline = time.monotonic() + _RESUME_SECONDS
    while (heard_status(folder) or Status()).node.held:
        if time.monotonic() > deadline:
            raise Refusal("its supervisor does not answer. See `docker logs` of its container.")
        time.sleep(_POLL_SECONDS)


def settle(folder: Folder, revision: str, claim: Claim, api_key: bool) -> None:
    """Once a revision serves, drop what only a rollback would have needed."""
    with folder.lock():
        claims.claim(folder, claim)
        folder.remove(TAKEN_OVER.name)
        if not api_key:
            folder.remove(files.API_KEY)
        for old in folder.names(files.REVISIONS):
            if old != revision:
                folder.remove(f"{files.REVISIONS}/{old}")
        running = (status(folder) or Status()).agent
        if running:
            newest = os.path.basename(os.readlink(folder.path / files.AGENT))
            for agent in set(folder.names(files.AGENTS)) - {running, newest}:
                folder.remove(f"{files.AGENTS}/{agent}")


def _save_holds(folder: Folder, reasons: set[str]) -> None:
    first, *others = sorted(reasons, key=lambda reason: (reason == "stop", reason))
    if holds(folder) != [first, *others]:
        folder.save(HOLD, Hold(first, tuple(others)))


def _supervised(folder: Folder) -> bool:
    return folder.is_locked("supervisor")
