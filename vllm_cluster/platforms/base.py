"""The platform interface. Its defaults describe a host without accelerators."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..contract.container import Container
from .connector import Connector

if TYPE_CHECKING:
    from ..spec import ClusterSpec, Host


class Platform:
    keys: tuple[str, ...] = ()
    """The stack keys that it takes, of those that only some platforms do."""
    signs: str
    """A pattern for what gives it away in a script that is imported."""
    sure_signs: str | None = None
    """Those that outweigh another platform's."""
    repository: str | None = None
    """That of its official images, if their tags are vLLM's versions."""
    ray_resource: str | None = None
    """What Ray calls a card."""
    interface_variables: tuple[str, ...] = ("GLOO_SOCKET_IFNAME",)
    capabilities: tuple[str, ...] = ("CAP_SYS_NICE",)
    corrected_options: tuple[str, ...] = ()
    """The options that `corrected` changes."""
    connector_kind = Connector

    def __init__(self, spec: ClusterSpec) -> None:
        self.spec = spec
        self.spans_hosts = len(spec.hosts) > 1
        self.uses_fabric = self.spans_hosts or spec.pairing is not None
        self.connector = self.connector_kind(self, spec.pairing) if spec.pairing else None

    @property
    def fabric_tls(self) -> bool | None:
        return self.spec.fabric.tls

    def cards(self, host: Host) -> list[int]:
        return []

    def device_files(self, host: Host) -> list[str]:
        return []

    def gpu_requests(self, host: Host) -> list[int]:
        """Cards that the NVIDIA container toolkit passes in."""
        return []

    def driver_mounts(self) -> list[str]:
        """Host paths that the container needs, read-only, at the same path."""
        return []

    def comes_with_driver(self, path: str) -> bool:
        return path in self.driver_mounts()

    def corrected(self, container: Container) -> Container:
        """Options for new containers. They do not enter its digest, so a container that runs is kept."""
        return container

    def env(self, host: Host, cluster_address: str, uses_ray: bool) -> dict[str, str]:
        return {}

    def ports(self) -> dict[str, int]:
        """Fixed ports that the collective library opens on every host, by the key that moves them."""
        return {}


class Accelerated(Platform):
    capabilities = ("CAP_IPC_LOCK", "CAP_SYS_NICE")

    def cards(self, host: Host) -> list[int]:
        return host.devices or list(range(self.spec.serve.parallel.world // len(self.spec.hosts)))

    def visible_cards(self, host: Host) -> str:
        """A privileged container sees all cards; any other sees its own, numbered from 0."""
        cards = self.cards(host)
        return ",".join(map(str, cards if self.spec.container.privileged else range(len(cards))))
