"""What `vllm-cluster fabric` asks of a host, and learns of its ports."""

from __future__ import annotations

from dataclasses import field

from .checks import SuperNode
from .frozen import frozen
from .target import Target

TCP = "TCP"


@frozen
class FabricHost(Target):
    platform: str
    cluster_address: str
    cards: list[int]
    env: dict[str, str]
    """The engine's variables for its collective library."""


@frozen
class Ring:
    """Hosts whose engines talk to each other."""

    hosts: list[FabricHost]
    forces_roce: bool = False


@frozen
class Port:
    """One end of a link. All rates are in Gbit/s."""

    name: str
    tool: str
    """What measures it."""
    address: str
    """Where a test that receives on it is dialled."""
    fault: str = ""
    """Why it can carry nothing."""
    rate: float | None = None
    """As agreed with the other end of its cable."""
    pcie: float | None = None
    pcie_max: float | None = None
    """The rate of its PCIe link, and the highest that the adapter can have."""
    errors: int = 0
    """Damaged packets and symbols since the boot."""
    networks: list[str] = field(default_factory=list)
    spare: bool = False
    """The engine is not given it."""


@frozen
class Survey:
    nic: Port
    ports: list[Port] = field(default_factory=list)
    """Those that the engine prefers to the NIC."""
    super_node: SuperNode | None = None


@frozen
class Command:
    argv: list[str]
    reset: list[str] = field(default_factory=list)
    """Ends what the command's own end leaves running."""
