"""Puts in force what the hosts agreed on for their fabric, once the preflight has passed."""

from __future__ import annotations

from ...contract.status import STAGED, launch_of
from ..host.folder import Folder
from ..service import switch
from . import get, names


def fabric(folder: Folder, container: str, cards: list[int]) -> None:
    """For the revision that is staged for that container, to which the host is about to switch."""
    upcoming = switch.upcoming(folder, container)
    staged = upcoming.staged if upcoming else folder.load(STAGED)
    launch = folder.load(launch_of(staged.revision)) if staged else None
    if staged and launch and launch.uses_fabric and launch.platform in names():
        get(launch.platform).cut_over_fabric(folder, launch, cards, staged)
