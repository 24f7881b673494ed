"""The fixed ports that this host will listen on."""

from __future__ import annotations

import contextlib
import glob
import os
from typing import Iterator

from ...contract.checks import SERVE_PORT, Facts, Host, ServePort
from ...contract.container import CLUSTER_LABEL
from ...contract.findings import Finding
from ...contract.service import CLAIM, Claim
from ..host.folder import Folder
from ..host.holders import Holders
from ..host.text import text_of
from ..report import Refusal
from ..service import claims

_LISTEN = "0A"


def check(folder: Folder, host: Host, holders: Holders, facts: Facts) -> Iterator[Finding]:
    listening = parse_listeners(text_of("/proc/net/tcp") + "\n" + text_of("/proc/net/tcp6"))
    claimed = (folder.load(CLAIM) or Claim()).ports if holders.own else []
    for key, port in host.ports.items():
        holder = stranger(port, listening[port], holders, port in claimed) if port in listening else None
        # A port that a service has, or may open at any moment, must not be borrowed for a probe.
        idle = port not in listening and port not in claimed
        if holder:
            yield Finding(
                "ports-free", f"port {port} is in use by {holder}. Stop that, or change {key}.", keys=[key]
            )
        elif key == SERVE_PORT:
            facts.serve_port = ServePort(
                listening=port in listening,
                idle=idle and not holders.taken_over and _is_unclaimed(folder, port),
                ours=any(one.labels.get(CLUSTER_LABEL) == host.cluster for one in holders.containers),
            )
        elif idle:
            facts.idle_ports.append(port)


def _is_unclaimed(folder: Folder, port: int) -> bool:
    try:
        return not any(port in other.claim.ports for other in claims.others(folder))
    except Refusal:
        # Other clusters are found through Docker, whose own check says so if it is down.
        return False


def parse_listeners(table: str) -> dict[int, str]:
    """Each listening port, with its socket's inode."""
    rows = [line.split() for line in table.splitlines()]
    return {int(row[1].split(":")[1], 16): row[9] for row in rows if row[3:4] == [_LISTEN]}


def stranger(port: int, inode: str, holders: Holders, claimed: bool) -> str | None:
    for container in holders.running:
        if port in container.published_ports:
            return None if container in holders.friendly else f"the container {container.name}"
    pid = _owner(inode)
    if pid:
        return holders.stranger(pid)
    # Only root sees the sockets of a container's processes.
    return None if claimed or holders.taken_over else "a process that only root can see (`sudo ss -ltnp`)"


def _owner(inode: str) -> int | None:
    for descriptor in glob.iglob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) == f"socket:[{inode}]":
                return int(descriptor.split("/")[2])
    return None
