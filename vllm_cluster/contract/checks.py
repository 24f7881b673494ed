"""The checks of the hosts: what is asked, and the facts that come back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

from . import driver
from .codec import unless_used
from .findings import Finding
from .frozen import frozen
from .service import ContainerIdentity

SERVE_PORT = "serve.port"


@frozen
class Rdma:
    adapters: list[str]
    """Those that the stack names, without their ports."""
    gid_index: str | None


@frozen
class Host(driver.Host):
    """All that the agent must know to check its host."""

    cluster_address: str
    interface: str | None
    spans_hosts: bool
    cards: list[int]
    ports: dict[str, int]
    """By the stack key that moves them."""
    container: ContainerIdentity
    privileged: bool
    cdi: bool
    shm_mib: int | None
    mounts: list[str]
    driver_mounts: list[str]
    device_files: list[str]
    take_over: list[str]
    memory_share: float
    rdma: Rdma | None
    writable_mounts: Sequence[str] = unless_used(())
    """The sources of the stack's own."""
    mount_keys: dict[str, str] | None = unless_used(None)
    """For those of `mounts` that another key than container.mounts names."""
    installs_docker: bool = unless_used(False)


@frozen
class Request:
    hosts: list[Host]
    waive: list[str]
    serve_host: str
    tls: bool | None
    forces_roce: bool


@frozen
class ServePort:
    listening: bool
    idle: bool
    """No service has it or may open it at any moment, so a probe can borrow it."""
    ours: bool
    """This cluster has a container on the host."""


@frozen
class RoceLink:
    adapter: str
    interfaces: list[str]
    addresses: list[str]
    routes: list[str]
    mtus: list[str]


@frozen
class SuperNode:
    id: int
    place: int


@dataclass
class Facts:
    """What the checks of one host found and learnt. What they could not learn keeps its default."""

    findings: list[Finding] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    runs: bool = False
    """The cluster's container does."""
    interface: str | None = None
    mtu: int | None = None
    idle_ports: list[int] = field(default_factory=list)
    serve_port: ServePort | None = None
    driver: str | None = None
    """Its version after `up`."""
    uploads: list[str] = field(default_factory=list)
    """The driver's parts whose packages must come from the operator's machine."""
    needs_consent: bool = False
    """It has no driver, and `up` may not install one."""
    rdma_layer: str | None = None
    roce: list[RoceLink] = field(default_factory=list)
    card_addresses: dict[int, str | None] = field(default_factory=dict)
    """For cards with a network port of their own. None while it is down or unread."""
    card_tls: dict[int, bool] = field(default_factory=dict)
    super_node: SuperNode | None = None
