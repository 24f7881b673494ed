"""Puts the supervisor's metrics together, for each scrape. The loop only hands over its state."""

from __future__ import annotations

import threading
import time
from functools import partial
from typing import Callable, Iterable, Iterator

from ...contract import metrics
from ...contract.status import GROUP, GroupRecord, GroupStatus, Status
from ..metrics import certificate, hardware, scrapes, server, state
from ..metrics.reading import Reading
from ..metrics.state import State
from ..metrics.text import Sample, render
from .health import Health
from .node import Node

_PATIENCE_SECONDS = 2
_STALE_SECONDS = 60
_WHEN_FAILED = {"cards": [Sample(metrics.CARDS_READABLE, 0)]}


class Exporter:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._state: State | None = None
        self._health: Health | None = None
        self._told_at = 0.0
        self._readings: dict[str, Reading] = {}

    def tell(self, status: Status, health: Health | None) -> None:
        node, is_first = self._node, self._state is None
        launch = node.run.launch if node.run else node.staged
        self._told_at, self._health = time.monotonic(), health
        if launch:
            self._state = State(launch, node.settings, status, node.holds, node.change is not None)
            if is_first:
                arguments = self._address, self.page, node.log.note
                threading.Thread(target=server.serve, args=arguments, daemon=True).start()

    def page(self) -> str | None:
        now = self._state
        if now is None or time.monotonic() - self._told_at >= _STALE_SECONDS:
            return None
        text = render(self._samples(now))
        scrapes.note(self._node.folder, now.holds)
        return text

    def _address(self) -> server.Address:
        assert self._state
        launch = self._state.launch
        return metrics.address_of(launch), self._state.settings.metrics_port or metrics.port_of(launch)

    def _samples(self, now: State) -> Iterator[Sample]:
        yield from state.of_node(now)
        if now.launch.role == "head":
            yield from state.of_group(now, now.status.group or self._resting_group(now))
        health = self._health
        for rank, seconds in health.probe_seconds().items() if health else ():
            yield Sample(metrics.PROBE_DURATION, round(seconds, 4), (rank,))
        due = dict(self._due(now))
        for name, read in due.items():
            reading = self._readings.setdefault(name, Reading(_WHEN_FAILED.get(name, ())))
            reading.renew(read, now.settings.timeouts.probe)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for name in due:
            yield from self._readings[name].samples(deadline)

    def _resting_group(self, now: State) -> GroupStatus:
        record = self._node.folder.load(GROUP) or GroupRecord()
        return GroupStatus(**vars(record), phase="held" if now.holds else "idle")

    def _due(self, now: State) -> Iterator[tuple[str, Callable[[], Iterable[Sample]]]]:
        node, launch, run = self._node, now.launch, self._node.run
        yield "state", partial(hardware.disk, "state", str(node.folder))
        yield "model", partial(hardware.disk, "model", launch.model.path)
        if launch.uses_fabric:
            yield "nic", partial(hardware.nic, launch)
        # To read an Ascend card is to keep it, and any tool is in the way of a driver's installer.
        if launch.cards and node.has_run and not now.holds:
            yield "cards", partial(hardware.cards, launch)
            if launch.uses_fabric:
                yield "links", partial(hardware.card_links, node.folder, launch, now.settings.waived)
        if run and now.status.serving and "ssl-certfile" in (launch.flags or {}):
            yield "certificate", partial(certificate.served_at, run.api().origin)
