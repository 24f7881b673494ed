"""A node's container, as it is planned."""

from __future__ import annotations

from .codec import unless_used
from .frozen import frozen

# Where the container sees the cluster's folder.
AGENT_MOUNT = "/vllm-cluster"
# The supervisor reads this to tell which revisions fit its container.
DIGEST_VARIABLE = "VLLM_CLUSTER_CONTAINER"
CLUSTER_LABEL = "vllm-cluster.cluster"
FOLDER_LABEL = "vllm-cluster.folder"
DIGEST_LABEL = "vllm-cluster.container"


@frozen
class Mount:
    source: str
    target: str
    read_only: bool


@frozen
class Container:
    """Its digest covers every field but `labels`, so a new field must be `unless_used`."""

    name: str
    image: str
    entrypoint: list[str]
    command: list[str]
    env: dict[str, str]
    mounts: list[Mount]
    devices: list[str]
    gpus: list[int]
    ipc: str
    shm_mib: int | None
    privileged: bool
    capabilities: list[str]
    ulimits: dict[str, int]
    labels: dict[str, str]
    cdi: bool = unless_used(False)

    @property
    def digest(self) -> str:
        return self.labels[DIGEST_LABEL]
