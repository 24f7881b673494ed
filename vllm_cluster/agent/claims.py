"""Which cluster has which cards and ports of a shared host, also while its group restarts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import docker
from .folder import Folder, locked
from .report import Refusal

CLAIM = "claim.json"
# Every user can lock a directory that exists, and that leaves no file behind.
_HOST_LOCK = "/var/lib"


def clashes(folder: str, cards: list[int], ports: list[int]) -> list[str]:
    """A message for each other cluster that holds some of these."""
    messages = []
    for other in _other_folders(Path(folder)):
        held = Folder(other).read(CLAIM, {})
        for kind, wanted, key in (("cards", cards, "hosts[].devices"), ("ports", ports, "the ports")):
            shared = sorted(set(wanted) & set(held.get(kind, [])))
            if shared:
                messages.append(
                    f"{kind} {', '.join(map(str, shared))} are claimed by the cluster {other.name}. "
                    f"Change {key}, or run `vllm-cluster stop` on that stack."
                )
    return messages


def claim(folder: str, cards: list[int], ports: list[int], keep_old: bool = False) -> None:
    """`keep_old` while an earlier revision still runs, or may be rolled back to."""
    own = Folder(folder)
    with locked(_HOST_LOCK, quiet=True):
        refused = clashes(folder, cards, ports)
        if refused:
            raise Refusal(" ".join(refused))
        old: dict[str, Any] = own.read(CLAIM, {}) if keep_old else {}
        own.write(
            CLAIM,
            {
                "cards": sorted({*cards, *old.get("cards", [])}),
                "ports": sorted({*ports, *old.get("ports", [])}),
            },
        )


def release(folder: str) -> None:
    own = Folder(folder)
    held = own.read(CLAIM, {})
    if held and "released" not in held:
        own.write(CLAIM, {"released": held})


def reclaim(folder: str) -> None:
    """What the deployed revision needs, which the stack file may no longer say."""
    released = Folder(folder).read(CLAIM, {}).get("released")
    if released:
        claim(folder, **released)


def _other_folders(own: Path) -> list[Path]:
    labelled = [
        docker.label_of(found, docker.FOLDER_LABEL) for found in docker.containers(docker.FOLDER_LABEL)
    ]
    beside = [path.parent for path in own.parent.glob(f"*/{CLAIM}")]
    return sorted(
        path for path in {*beside, *(Path(path) for path in labelled if path)} if path.name != own.name
    )
