"""The routers, and what they know of each group."""

from __future__ import annotations

from dataclasses import field
from typing import Sequence

from .codec import unless_used
from .files import File
from .frozen import frozen
from .images import Request as ImageRequest
from .split import PORTS_OF_SPLIT, Split, pairing
from .target import Target

# The parts of the router's folder that its containers mount. They can write only in the second.
CONFIG, RUN = "config", "run"
MOUNT = "/vllm-cluster"
HAPROXY_CONFIG = f"{CONFIG}/haproxy.cfg"
KEEPALIVED_CONFIG = f"{CONFIG}/keepalived.conf"
WEIGHTS = f"{RUN}/weights.cfg"
"""Carries drains over a reload. A container empties it when it starts, so none outlives a boot."""
PROGRAM_LABEL = "vllm-cluster.program"
HAPROXY, KEEPALIVED = "haproxy", "keepalived"
STOP_SECONDS = 600
"""What a router that is stopped gives its running requests."""
CERTIFICATE_PATH = "/certificate"
"""On the metrics port. HAProxy's own page, at /metrics, does not tell when the certificate ends."""


@frozen
class Route:
    """How a router reaches one group."""

    group: str
    models: list[str]
    """The model's name, and then those of its adapters."""
    address: str
    port: int
    tls: bool = unless_used(False)
    role: str | None = unless_used(None)
    image: str | None = unless_used(None)
    """With a role: only groups of one image are paired."""
    cache_format: str | None = unless_used(None)
    """With a role: a digest of what else they must share."""

    @property
    def pairing(self) -> str:
        return pairing(self.image, self.cache_format)


@frozen
class Replica:
    """A group that answers for the same model as the one that is about to stop."""

    group: str
    head: Target


@frozen
class Stop:
    """What a step must know to stop one group without failing a request."""

    group: str
    head: Target
    replicas: list[Replica]
    drain: int
    """The seconds that running requests get."""
    patience: int
    """The seconds for which it waits for a replica that is starting."""


@frozen
class Rolling:
    """A step's part in a rolling update."""

    routers: list[Target]
    stops: list[Stop]
    optional: Sequence[str] = unless_used(())
    """The routers whose hosts may be down."""


@frozen
class TlsFiles:
    cert_file: str
    key_file: str


@frozen
class SharedAddress:
    address: str
    interface: str | None
    hosts: list[str]
    """The names of all routers' hosts, also of one that is down."""


@frozen
class Settings:
    """What every router of a stack is told."""

    port: int
    image: str
    routes: list[Route]
    balance: str = "least-connections"
    tls: TlsFiles | None = unless_used(None)
    shared: SharedAddress | None = unless_used(None)
    metrics_port: int | None = unless_used(None)
    splits: Sequence[Split] = unless_used(())

    @property
    def ports(self) -> dict[str, int]:
        """By the stack key that moves each."""
        ports = {"router.port": self.port, "router.metricsPort": self.metrics_port}
        own = [split.port + offset for split in self.splits for offset in range(PORTS_OF_SPLIT)]
        ports.update(
            (f"router.smgPort (+{n})" if n else "router.smgPort", port) for n, port in enumerate(own)
        )
        return {key: port for key, port in ports.items() if port}


@frozen
class Applied:
    """All that a router's configs are made of."""

    settings: Settings
    keys: list[str] = field(default_factory=list)
    pem: str = ""
    peers: dict[str, str] = field(default_factory=dict)
    """By host, its own address in the subnet of the shared one."""
    certificate_end: int | None = unless_used(None)


APPLIED = File("router.json", Applied)


@frozen
class RouteStatus:
    state: str
    """up, down or draining."""
    requests: int
    check: str = ""
    """What the last health check found, in HAProxy's words."""


@frozen
class RouterStatus:
    running: bool
    holds_address: bool
    groups: dict[str, RouteStatus]
    smg: dict[str, str] = field(default_factory=dict)
    """By split model, up or down."""


@frozen
class SeenContainer:
    id: str
    name: str
    fault: str | None


@frozen
class SeenRouter:
    has_folder: bool
    containers: list[SeenContainer]
    config_fault: str | None
    docker_error: str | None = None


@frozen
class PrepareRequest:
    hosts: list[Target]
    settings: Settings
    images: dict[str, ImageRequest]
    """By the stack key that names each."""
    waive: list[str]


@frozen
class RouterHost(Target):
    containers: list[str]
    """The names of those that it is to run."""


@frozen
class ServeRequest:
    hosts: list[RouterHost]
    settings: Settings
    heads: list[Replica]


def container_name(cluster: str, program: str, number: int) -> str:
    """A changed container gets the next number, and starts beside the old one."""
    return f"{cluster}-{program}-{number}"


def parts_of(container: str) -> tuple[str, int]:
    """The program and the number in a container's name. The number is 0 if it was renamed by hand."""
    rest, _, number = container.rpartition("-")
    return rest.rpartition("-")[2], int(number) if number.isdecimal() else 0


def socket_of(number: int | str) -> str:
    """HAProxy's master socket."""
    return f"{RUN}/{number}.sock"
