"""The rules of the head's record: the revision, the trial and the restart budget. And its history."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...contract.status import GROUP, HISTORY, Activation, Event, Failure, GroupRecord, Outcome
from ..engine.logs import Log, timestamp
from ..host.folder import Folder

_HISTORY_ENTRIES = 200


class Ledger(GroupRecord):
    @classmethod
    def load(cls, folder: Folder) -> Ledger:
        return cls(**vars(folder.load(GROUP) or GroupRecord()))

    def take(self, request: Activation) -> None:
        self.request, self.active = request.id, request.revision
        self.trial, self.outcome, self.failed_starts, self.down = True, None, 0, None
        self.waiting_since = None

    def restarted(self, reason: str, run: str | None) -> None:
        self.restarts, self.up = self.restarts + 1, False
        self.last_error = Failure(timestamp(), reason, run)

    def blame(self, member: str | None, cause: str | None = None) -> None:
        """For the last failure, until a diagnosis knows better."""
        if self.last_error:
            self.last_error = replace(self.last_error, member=member, cause=cause)

    def started(self, seconds: float) -> None:
        self.start_seconds, self.served_at = max(1, round(seconds)), timestamp()

    def waited(self, now: float) -> float:
        if self.waiting_since is None or self.waiting_since > now:
            self.waiting_since = now
        return now - self.waiting_since

    def served(self, already: bool = False) -> None:
        if self.trial:
            self.outcome = Outcome(self.request, served=True, already=already)
        self.last_good, self.trial, self.failed_starts = self.active, False, 0
        self.up = True

    def failed(self, reason: str, run: str | None, back_to: str | None) -> None:
        """A start that did not come up."""
        self.last_error = Failure(timestamp(), reason, run)
        if not self.trial:
            return
        self.trial, self.waiting_since = False, None
        self.outcome = Outcome(self.request, served=False, reason=reason, run=run, back_to=back_to)
        if back_to:
            self.rollbacks += 1
            self.go_back(back_to)
        elif self.active != self.last_good:
            self.down = f"the revision {self.active} did not come up: {reason}"

    def go_back(self, revision: str) -> None:
        self.active, self.failed_starts, self.down = revision, 0, None


class Records:
    """Writes never stop the group: it must heal on a full disk too."""

    def __init__(self, folder: Folder, log: Log) -> None:
        self._folder, self._log = folder, log
        self._saved: Ledger | None = None

    def save(self, ledger: Ledger) -> None:
        if ledger != self._saved:
            with contextlib.suppress(OSError):
                self._folder.save(GROUP, ledger)
                self._saved = replace(ledger)

    def event(self, text: str) -> None:
        self._log.note(text)
        history = [*(self._folder.load(HISTORY) or []), Event(timestamp(), text)]
        with contextlib.suppress(OSError):
            self._folder.save(HISTORY, history[-_HISTORY_ENTRIES:], durable=False)
