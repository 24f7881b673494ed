"""Who else uses the host's cards. A driver change takes them all, also those that this stack leaves alone."""

from __future__ import annotations

import contextlib
import glob
import os
from typing import Iterator

from ...contract.driver import Host
from .. import accelerators
from ..host.folder import Folder
from ..host.holders import Holders
from ..host.shell import as_root, run
from ..host.text import listed, text_of
from ..report import Refusal
from ..service import claims
from . import record
from .vendor import Driver


def strangers(host: Host) -> list[str]:
    return [f"the driver cannot change while {reason}" for reason in (*_holders(host), *_claimants(host))]


def _holders(host: Host) -> Iterator[str]:
    accelerator = accelerators.get(host.platform)
    holders = Holders(host.cluster, siblings=host.driver.siblings)
    try:
        cards = accelerator.read().devices
    except Refusal:
        # A job goes on running when the libraries are upgraded under it, which silences the tool.
        yield from _holders_of_files(host, accelerator.driver(), holders)
        return
    for card in cards:
        holder = holders.of_card(accelerator, card)
        if holder:
            yield f"{accelerator.noun} {card.id} is held by {holder}. Stop that first."


def _holders_of_files(host: Host, driver: Driver, holders: Holders) -> Iterator[str]:
    nodes = driver.device_files
    if not glob.glob(nodes):
        return
    by_pid, complete = opened(nodes)
    for pid, node in sorted(by_pid.items()):
        holder = None if text_of(f"/proc/{pid}/comm") in driver.daemons else holders.stranger(pid)
        if holder:
            yield f"{node} is held by {holder}. Stop that first."
    # If our own installer silenced the tool, the cards were seen to be free just before.
    if not complete and record.read(Folder(host.folder)).installer_boot != record.boot_id():
        yield (
            "the cards do not answer, and this login cannot see who holds them. Log in as root, allow `find` "
            f"in sudoers, or look with `sudo fuser -v {nodes}` and waive this check."
        )


def opened(nodes: str) -> tuple[dict[int, str], bool]:
    """A node for each process that has one open, and whether all processes could be seen."""
    argv = ["find", "/proc", "-maxdepth", "3", "-path", "/proc/[0-9]*/fd/*", "-lname", nodes]
    argv += ["-printf", r"%h %l\n"]
    try:
        argv, complete = as_root(argv), True
    except Refusal:
        complete = False
    result = run(argv, 120)
    rows = [line.split(" ", 1) for line in result.stdout.splitlines()]
    # Status 1 is a process that ended meanwhile.
    return {int(place.split("/")[2]): node for place, node in rows}, complete and result.status in (0, 1)


def _claimants(host: Host) -> Iterator[str]:
    with contextlib.suppress(Refusal):
        for other in claims.others(Folder(host.folder)):
            if other.cluster in map(os.path.basename, host.driver.siblings):
                continue
            if other.unreadable:
                yield f"{other.unreadable}. Log in as root, or stop that stack and waive this check."
            elif other.claim.cards:
                yield (
                    f"cards {listed(other.claim.cards)} are claimed by the cluster {other.cluster}. "
                    "Run `vllm-cluster stop` on that stack."
                )
