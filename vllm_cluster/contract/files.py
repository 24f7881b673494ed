"""Names in a cluster's folder. Later versions must go on reading them: see docs/architecture.md."""

from __future__ import annotations

from typing import Generic, TypeVar

T = TypeVar("T")


class File(Generic[T]):
    """A JSON file in the folder, and the type that it holds. A `vital` one is written on a full disk too."""

    def __init__(self, name: str, kind: type[T], vital: bool = False) -> None:
        self.name, self.kind, self.vital = name, kind, vital


AGENT = "agent.pyz"
AGENTS = "agents"
OWNERS = "owners"
TOKEN = "token"
API_KEY = "api-key"
REVISIONS = "revisions"
CACHE = "cache"
LOGS = "logs"
PACKAGES = "packages"
STAGED_IMAGE = File("staged-image.json", str)
"""Docker's id of the image that was last staged."""

PRIVATE_SUFFIX = ".host"
PRIVATE = (
    PACKAGES,
    STAGED_IMAGE.name,
    "next.json",
    "postponed.json",
    "taken-over.json",
    "driver.json",
    "driver-unchecked",
    "driver-installer.log",
    "driver-installer.status",
)
"""What the host runs or acts on. These lie in the private folder, where no container can write."""

# In an owner's mark until its container is staged: Pulumi has just learnt of this host.
NEW_OWNER = "new"
# A mark that is no name of the host. It keeps an earlier version's delete script from taking the folder.
KEEPER = "keeper"
# In the private folder: the removals that `up --replace` has cancelled.
REPLACED = "replaced"


def private_folder(folder: str) -> str:
    return folder + PRIVATE_SUFFIX


def host_agent(folder: str) -> str:
    """The agent that the host runs. The one in the folder itself is only for the container."""
    return f"{private_folder(folder)}/{AGENT}"


def lock_of(container: str) -> str:
    """A supervisor holds it for as long as it lives, also while it stands by."""
    return f"container-{container}"


def mark_of(folder: str, container: str) -> str:
    """A container's name is the cluster's, which is also the folder's, and then its owner's."""
    return f"{OWNERS}/{container[len(folder) + 1 :]}"
