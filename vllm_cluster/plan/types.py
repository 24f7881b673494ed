"""The shape of a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..contract.addresses import bracketed
from ..contract.container import Container
from ..contract.launch import Launch
from ..contract.service import Claim, ContainerIdentity
from ..contract.target import Ssh
from ..spec import ClusterSpec, Host
from ..spec.groups import DEFAULT_GROUP
from .layout import Mode


class Login(NamedTuple):
    """What OpenSSH's configuration and the resolver make of a host's address."""

    user: str
    hostname: str
    ip: str


@dataclass(frozen=True)
class Place:
    """A host, and the folder that a group or the routers have on it."""

    host: Host
    login: Login
    ssh: Ssh
    cluster_address: str
    folder: str
    """The agent's folder on the host."""

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def identity(self) -> str:
        """Names resources and containers, so that a renamed or moved host is a new one."""
        return f"{self.host.name}-{self.host.address}"

    @property
    def target(self) -> tuple[str, Ssh, str]:
        """The fields of a Target, with which each step's own description of a host begins."""
        return self.name, self.ssh, self.folder


@dataclass(frozen=True)
class Node(Place):
    role: str
    cards: list[int]
    ports: dict[str, int]
    """Fixed ports on this host, by the stack key that moves them."""
    weights: str
    """The model's folder on the host."""
    container: Container
    launch: Launch
    siblings: Sequence[str] = ()
    """The folders of the stack's other groups on this host."""
    weights_folder: str | None = None
    """That of a sibling with the same weights, which keeps the record of them."""

    @property
    def argv(self) -> list[str]:
        return self.launch.argv

    @property
    def env(self) -> dict[str, str]:
        return self.launch.env

    @property
    def claim(self) -> Claim:
        return Claim(self.cards, sorted(self.ports.values()))

    @property
    def container_identity(self) -> ContainerIdentity:
        return ContainerIdentity(self.container.name, self.container.digest, self.container.image)


@dataclass(frozen=True)
class Plan:
    """One group's."""

    cluster: str
    spec: ClusterSpec
    mode: Mode
    revision: str
    nodes: list[Node]
    group: str = DEFAULT_GROUP
    paused: bool = False

    @property
    def role(self) -> str | None:
        return self.spec.pairing.role if self.spec.pairing else None

    @property
    def head(self) -> Node:
        return self.nodes[0]

    @property
    def origin(self) -> str:
        serve = self.spec.serve
        host = self.head.login.hostname if serve.host in ("0.0.0.0", "::") else serve.host
        host = bracketed(host)
        return f"{'https' if serve.tls else 'http'}://{host}:{serve.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"
