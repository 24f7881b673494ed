"""A change of revision or container on one host: what is staged for it, and the way back."""

from __future__ import annotations

from .files import File
from .frozen import frozen
from .launch import Launch, Member
from .status import Staged, StagedContainer


@frozen
class Next:
    """What `up` has staged. No supervisor reads it, so the old service goes on until all hosts switch."""

    name: str
    """The container's."""
    staged: Staged
    container: StagedContainer


@frozen
class Standing:
    """What the endpoint step learns of a host before the switch."""

    revision: str
    """The one to switch to."""
    new_container: bool = False
    changes: bool = False
    served: Launch | None = None
    """What last served here, as far as this host knows."""
    was_head: bool = False
    serves: bool = False
    can_go_back: bool = False
    """The container of `served` still runs."""
    patience: int = 0


@frozen
class Change:
    id: str
    revision: str
    back_to: str
    members: list[Member]
    """Of the revision `back_to`."""
    patience: int
    """The seconds for which a host waits for a sign of the new head, before it goes back by itself."""
    earlier_request: str | None = None
    """The last activation that this host took before the switch. Its outcome says nothing of this change."""


NEXT = File("next.json", Next)

# One file under three names, since a rename works on a full disk too.
PENDING = File("change.json", Change)
KEPT = File("change-kept.json", Change)
UNDONE = File("change-undone.json", Change)

STAGED_BEFORE = File("staged-before.json", Staged)
CONTAINER_BEFORE = File("container-before.json", StagedContainer)
