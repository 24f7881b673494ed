"""The head's decisions. Ranks neither notice a dead peer nor rejoin, so all start and stop together.

It does no input or output of its own: each step takes the time and the nodes' reports, and sets `order`.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Callable, Dict

from ...contract.metrics import HANG, HOST_LOST
from ...contract.status import Activation, Order, Report, Settings, Timeouts
from .health import Health
from .ledger import Ledger

Reports = Dict[str, Report]
_MAX_BACKOFF_SECONDS = 120
_HEAD_WENT_DOWN = "the head went down during the start"


@dataclass
class _Run:
    id: str
    revision: str
    health: Health
    began: float
    progressed: float
    activity: list[int] | None = None
    served: bool = False
    superseded: bool = False


class Group:
    """Its phases: idle, waiting, starting, serving, draining, down."""

    def __init__(
        self,
        members: list[str],
        ledger: Ledger,
        watch: Callable[[str], Health],
        event: Callable[[str], None],
    ) -> None:
        self.ledger = ledger
        self.order = Order()
        self.way_back: str | None = None
        """The revision to which every host can return, also in another container or another group."""
        self.phase, self.detail = "idle", ""
        self._members, self._watch, self._event = members, watch, event
        self._run: _Run | None = None
        self._fresh = False
        self._not_before = 0.0
        self._forgave_a_loss = False
        if ledger.up:
            ledger.restarted(f"{members[0]} was lost", None)
            ledger.blame(members[0], HOST_LOST)
            event(f"restarting: {members[0]} was lost")

    @property
    def serving(self) -> str | None:
        return self._run.revision if self._run and self._run.served else None

    @property
    def health(self) -> Health | None:
        return self._run.health if self._run else None

    def activate(self, request: Activation, restart: bool) -> None:
        self.ledger.take(request)
        self._fresh, self._not_before, self._forgave_a_loss = request.fresh, 0.0, False
        run = self._run
        if run is None:
            self.order = Order(how=self.order.how or "now")
        elif restart or run.superseded or run.revision != request.revision:
            run.superseded = True
        elif run.served:
            self.ledger.served(already=True)

    def step(self, now: float, reports: Reports, settings: Settings) -> None:
        if self._run:
            self._check_run(self._run, now, reports, settings.timeouts)
        if self._run is None:
            self._start_when_ready(now, reports, settings.timeouts.join, settings.restart_budget)

    def _start_when_ready(self, now: float, reports: Reports, join_seconds: int, budget: int) -> None:
        ledger = self.ledger
        if ledger.failed_starts >= budget and ledger.trial:
            self._record_failure(_HEAD_WENT_DOWN, None, reports)
        if ledger.failed_starts >= budget and not ledger.down:
            reason = ledger.last_error.reason if ledger.last_error else _HEAD_WENT_DOWN
            ledger.down = f"{ledger.failed_starts} starts in a row failed, the last because {reason}"
            self._event(f"staying down: {ledger.down}")
        if ledger.down or not ledger.active:
            self._withdraw("down" if ledger.down else "idle", ledger.down or "no revision is active")
            return
        absence = self._absence(reports, ledger.active)
        if absence or now < self._not_before:
            self._withdraw("waiting", absence or f"backing off after {ledger.failed_starts} failed starts")
        else:
            self._prepare(now, reports, ledger.active)
        if self._run is None and ledger.trial and ledger.waited(now) > join_seconds:
            self._record_failure(self.detail, self.order.run, reports)
            self._withdraw("waiting", self.detail)

    def _absence(self, reports: Reports, revision: str) -> str | None:
        for name in self._members:
            if name not in reports or reports[name].leaving:
                return f"{name} is absent"
            if revision not in reports[name].revisions:
                return f"{name} has not staged the revision {revision}"
            if reports[name].image != reports[self._members[0]].image:
                return f"{name} has another image than {self._members[0]}"
        return None

    def _withdraw(self, phase: str, detail: str) -> None:
        self.phase, self.detail = phase, detail
        if self.order.run:
            self.order = Order()

    def _prepare(self, now: float, reports: Reports, revision: str) -> None:
        """No engine starts before every node has cleared the last one and passed its own checks."""
        self.phase, run = "waiting", self.order.run or os.urandom(4).hex()
        if not self.order.run:
            busy = [name for name in self._members if reports[name].phase != "idle"]
            if busy:
                self.detail = f"{busy[0]} is stopping its engine"
                return
            self.order = Order(run, revision, go=False, fresh=self._fresh)
        unready = [
            name for name in self._members if (reports[name].run, reports[name].phase) != (run, "ready")
        ]
        if unready:
            blocked = [name for name in unready if reports[name].phase in ("blocked", "exited")]
            self.detail = f"{blocked[0]}: {reports[blocked[0]].detail}" if blocked else "checking the nodes"
            return
        # Counted before it begins, since a start can take the whole machine down.
        self.ledger.failed_starts += 1
        self.order = replace(self.order, go=True)
        self._fresh, self.ledger.waiting_since = False, None
        self._run = _Run(run, revision, self._watch(revision), began=now, progressed=now)
        self.phase, self.detail = "starting", ""

    def _check_run(self, run: _Run, now: float, reports: Reports, timeouts: Timeouts) -> None:
        lost = [name for name in self._members if name not in reports or reports[name].run != run.id]
        lost += [name for name, report in reports.items() if report.phase == "stopping"]
        exited = [name for name, report in reports.items() if report.phase == "exited"]
        leaving = [name for name, report in reports.items() if report.leaving]
        if lost and self._forgave_a_loss:
            self._fail(run, now, reports, f"{lost[0]} was lost during the start")
            self.ledger.blame(lost[0], HOST_LOST)
        elif lost:
            self._interrupt(run, f"{lost[0]} was lost")
            self.ledger.blame(lost[0], HOST_LOST)
        elif exited:
            self._fail(run, now, reports, f"{exited[0]}: {reports[exited[0]].detail}")
            self.ledger.blame(exited[0])
        elif run.health.state in ("failed", "hung"):
            self._fail(run, now, reports, run.health.problem, stuck=run.health.state == "hung")
        elif leaving or (run.superseded and not self._absence(reports, self.ledger.active or "")):
            self._drain(run, f"{leaving[0]} is leaving" if leaving else "an operator asked for it")
        elif run.superseded:
            self._wait_for_successor(run, now, reports, timeouts.join)
        elif run.health.state == "serving":
            self._serve(run, now)
        else:
            self._check_start(run, now, reports, timeouts)

    def _wait_for_successor(self, run: _Run, now: float, reports: Reports, join_seconds: int) -> None:
        """The old revision goes on serving until every node has the new one."""
        run.health.call_off_drain()
        if self.ledger.waited(now) > join_seconds:
            self._record_failure(self._absence(reports, self.ledger.active or "") or "", None, reports)
            run.superseded = self.ledger.active != run.revision

    def _serve(self, run: _Run, now: float) -> None:
        run.health.call_off_drain()
        self.phase, self.detail = "serving", run.health.problem
        if not run.served:
            run.served, self._forgave_a_loss = True, False
            self.ledger.started(now - run.began)
            self.ledger.served()
            self._event(f"serving the revision {run.revision}")

    def _check_start(self, run: _Run, now: float, reports: Reports, timeouts: Timeouts) -> None:
        activity = [reports[name].activity for name in self._members]
        listening = run.health.state == "listening"
        # Once it listens, a slow first request is for the health check to judge.
        if activity != run.activity or listening:
            run.activity, run.progressed = activity, now
        self.detail = "waiting for the first tokens" if listening else reports[self._members[0]].detail
        if now - run.progressed > timeouts.stall:
            self._fail(run, now, reports, f"the start made no progress for {timeouts.stall} s", stuck=True)
        elif now - run.began > timeouts.start:
            self._fail(run, now, reports, f"the start took over {timeouts.start} s", stuck=True)

    def _drain(self, run: _Run, reason: str) -> None:
        self.phase, self.detail = "draining", reason
        # A long drain is no wait for a node.
        self.ledger.waiting_since = None
        if not run.served or run.health.drained():
            self._refund(run)
            self._end(run, "gently", f"stopping: {reason}")

    def _interrupt(self, run: _Run, reason: str) -> None:
        """A host that goes away spends none of the budget, unless starts keep taking it down."""
        self._forgave_a_loss = not run.served
        self._refund(run)
        self.ledger.restarted(reason, run.id)
        self._end(run, "now", f"restarting: {reason}")

    def _fail(self, run: _Run, now: float, reports: Reports, reason: str, stuck: bool = False) -> None:
        if run.served or run.superseded:
            self.ledger.restarted(reason, run.id)
        else:
            self._record_failure(reason, run.id, reports)
            failures = self.ledger.failed_starts
            self._not_before = now + (min(2**failures, _MAX_BACKOFF_SECONDS) if failures else 0)
        self.ledger.blame(None, HANG if stuck else None)
        self._end(run, "with-stacks" if stuck else "now", reason)

    def _record_failure(self, reason: str, run: str | None, reports: Reports) -> None:
        ledger, before = self.ledger, self.ledger.active
        # An absent host may well come back with it.
        at_hand = all(ledger.last_good in report.revisions for report in reports.values())
        back_to = self.way_back or (ledger.last_good if at_hand and ledger.last_good != before else None)
        if ledger.trial and back_to:
            self._event(f"going back from the revision {before} to {back_to}")
        ledger.failed(reason, run, back_to)
        absent = [name for name in self._members if name not in reports]
        blocked = [name for name, report in reports.items() if report.phase == "blocked"]
        ledger.blame(next(iter(absent or blocked), None), HOST_LOST if absent else None)

    def _refund(self, run: _Run) -> None:
        if not run.served:
            self.ledger.failed_starts = max(0, self.ledger.failed_starts - 1)

    def _end(self, run: _Run, how: str, event: str) -> None:
        self._event(event)
        run.health.end()
        self.ledger.up = False
        self._run, self.order = None, Order(how=how)
