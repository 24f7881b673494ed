"""Which cluster has which cards and ports of a shared host, also while its group restarts."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple, Sequence

from ...contract.codec import from_json
from ...contract.container import FOLDER_LABEL
from ...contract.service import CLAIM, Claim, StoredClaim
from ..host import docker
from ..host.folder import Folder, locked
from ..host.text import listed
from ..report import Refusal

# Every user can lock a directory that exists, and that leaves no file behind.
_HOST_LOCK = "/var/lib"


class Neighbour(NamedTuple):
    cluster: str
    claim: Claim
    unreadable: str = ""
    """Why its claim is unknown."""


def others(folder: Folder) -> list[Neighbour]:
    labelled = map(Path, filter(None, (one.labels[FOLDER_LABEL] for one in docker.containers(FOLDER_LABEL))))
    beside = [path.parent for path in folder.path.parent.glob(f"*/{CLAIM.name}")]
    return [_neighbour_in(path) for path in sorted({*beside, *labelled}) if path.name != folder.path.name]


def clashes(neighbours: list[Neighbour], wanted: Claim, keys: dict[int, str] | None = None) -> list[str]:
    """`keys` are those of the stack that move the ports."""

    def moving(ports: Sequence[int]) -> str:
        return " and ".join(keys[port] for port in wanted.ports if port in ports) if keys else "the ports"

    return [
        f"{kind} {listed(sorted(shared))} are claimed by the cluster {other.cluster}. "
        f"Change {key}, or run `vllm-cluster stop` on that stack."
        for other in neighbours
        for kind, shared, key in (
            ("cards", set(wanted.cards) & set(other.claim.cards), "hosts[].devices"),
            ("ports", set(wanted.ports) & set(other.claim.ports), moving(other.claim.ports)),
        )
        if shared
    ]


def reserve(folder: Folder, wanted: Claim) -> None:
    """For a revision that may never be activated, so the next reservation replaces it."""
    activated = _activated(folder)
    _take(folder, wanted, kept=activated, activated=activated)


def claim(folder: Folder, wanted: Claim, keep_old: bool = False) -> None:
    """`keep_old` while an earlier revision still runs, or may be rolled back to."""
    _take(folder, wanted, kept=_activated(folder) if keep_old else Claim())


def release(folder: Folder) -> None:
    held = folder.load(CLAIM)
    if held and not held.released:
        folder.save(CLAIM, StoredClaim(released=_activated(folder)))


def reclaim(folder: Folder) -> None:
    """What the deployed revision needs, which the stack file may no longer say."""
    held = folder.load(CLAIM)
    if held and held.released:
        claim(folder, held.released)


def _activated(folder: Folder) -> Claim:
    """The claim, less what is only reserved."""
    held = folder.load(CLAIM) or StoredClaim()
    return held.activated or Claim(list(held.cards), list(held.ports))


def _take(folder: Folder, wanted: Claim, kept: Claim, activated: Claim | None = None) -> None:
    with locked(_HOST_LOCK, quiet=True):
        refused = clashes(others(folder), wanted)
        if refused:
            raise Refusal(" ".join(refused))
        cards, ports = sorted({*wanted.cards, *kept.cards}), sorted({*wanted.ports, *kept.ports})
        folder.save(CLAIM, StoredClaim(cards, ports, activated))


def _neighbour_in(path: Path) -> Neighbour:
    try:
        with Folder(path).open(CLAIM.name) as file:
            return Neighbour(path.name, from_json(Claim, json.load(file)))
    except FileNotFoundError:
        return Neighbour(path.name, Claim())
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged"
        why = f"the claim of the cluster {path.name}, {path / CLAIM.name}, cannot be read ({cause})"
        return Neighbour(path.name, Claim(), why)
