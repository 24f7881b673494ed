"""The head's supervisor: it feeds the group's decisions with reports and requests, and carries them out."""

from __future__ import annotations

import time
from dataclasses import replace

from ...contract.launch import Launch
from ...contract.status import GroupStatus, MemberStatus, Order, Settings
from . import causes
from .group import Group
from .health import Health
from .ledger import Ledger, Records
from .listener import Listener
from .node import Node


class Head:
    def __init__(self, node: Node, launch: Launch) -> None:
        self.launch = launch
        self._node = node
        self._members = [member.name for member in launch.members]
        self._records = Records(node.folder, node.log)
        self._group = Group(self._members, Ledger.load(node.folder), self._watch, self._records.event)
        self._listener: Listener | None = None

    @property
    def health(self) -> Health | None:
        return self._group.health

    def step(self) -> GroupStatus:
        node, group, ledger = self._node, self._group, self._group.ledger
        port_problem = self._listen()
        self._take_request()
        workers = self._listener.reports() if self._listener else {}
        reports = {self._members[0]: node.report(self.launch), **workers}
        group.way_back = node.change.back_to if node.change else None
        group.step(time.monotonic(), reports, self._settings())
        ledger.last_error = ledger.last_error and causes.explained(ledger.last_error, reports)
        self._records.save(ledger)
        order = self._with_verdict(group.order)
        if self._listener:
            self._listener.tell(order)
        node.follow(group.order)
        return GroupStatus(
            **vars(ledger),
            phase=group.phase,
            detail=port_problem or group.detail,
            serving=group.serving,
            members={name: MemberStatus(report.phase, report.detail) for name, report in reports.items()},
        )

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    def _settings(self) -> Settings:
        """A new head must also wait while its workers drain under the old one."""
        settings, change = self._node.settings, self._node.change
        if change and self._group.ledger.last_good != change.back_to:
            return replace(settings, timeouts=replace(settings.timeouts, join=change.patience))
        return settings

    def _with_verdict(self, order: Order) -> Order:
        """The verdict is on the disk before a worker hears it, and is repeated for those who come late."""
        node, ledger, change = self._node, self._group.ledger, self._node.change
        if change and ledger.request != change.earlier_request:
            outcome = ledger.outcome
            node.hear(change.id, outcome.served and ledger.active == change.revision if outcome else None)
            if node.change and node.change.id == change.id:
                return replace(order, change=change.id)
        return replace(order, change=node.verdict[0], kept=node.verdict[1]) if node.verdict else order

    def _listen(self) -> str | None:
        """Tried on every step, since the address can appear late in a boot."""
        if self._listener is None and len(self._members) > 1:
            address = (self.launch.address, self.launch.group_port)
            try:
                self._listener = Listener(
                    address, lambda: self._node.token, self.launch.members[1:], self._node.wake.set
                )
            except OSError as error:
                return f"{self._members[0]} cannot listen on {address[0]}:{address[1]} ({error.strerror})"
        return None

    def _take_request(self) -> None:
        request, run = self._node.request, self._node.run
        if request and request.id != self._group.ledger.request and self._node.takes_part(self.launch):
            self._group.activate(request, restart=request.restart or bool(run and run.lacks_new_keys()))

    def _watch(self, revision: str) -> Health:
        node, run = self._node, self._node.run
        assert run
        health = Health(
            run.api(), lambda: node.settings.timeouts, lambda: run.activity, node.wake.set, run.gate
        )
        health.start()
        return health
