"""The one URL in front of the groups."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from .container import ImageName
from .groups import listed_hosts
from .hosts import Interface, Ipv4
from .limits import MAX_HOSTS
from .values import AbsolutePath, Port, Section, Text, matching


class RouterTls(Section):
    cert_file: AbsolutePath
    """The certificate chain on each router's host, in PEM."""
    key_file: AbsolutePath
    """Its private key there."""


class Router(Section):
    hosts: Annotated[list[Text], Field(min_length=1, max_length=MAX_HOSTS), BeforeValidator(listed_hosts)]
    """The hosts that each run a router, by name."""
    port: Port = 8080
    """The routers' port."""
    metrics_port: Port | None = None
    """Where each router serves its [metrics](monitoring.md), without a key. Default: `port` + 1000."""
    hostname: Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "Write a DNS name alone.")] | None = None
    """The name in the outputs' URL, such as a certificate's. Default: `address`, or the first host's."""
    address: Ipv4 | None = None
    """An unused IP address in the routers' subnet. keepalived moves it to a host whose router works."""
    interface: Interface | None = None
    """The NIC for `address`. Default: the one in its subnet."""
    tls: RouterTls | None = None
    """Serve HTTPS."""
    balance: Literal["least-connections", "conversation"] = "least-connections"
    """How the router chooses among groups with the same model.
    `conversation` keeps a chat on one group, for its prefix cache."""
    image: ImageName = "haproxy:3.4.0"
    """HAProxy's image. It reaches the hosts as `container.image` does."""
    keepalived_image: ImageName = "osixia/keepalived:2.0.20"
    """keepalived's image, for `address`."""
    smg_image: ImageName = "lightseekorg/smg:1.13.0"
    """The image of smg, the gateway that takes a request from a prefill group to a decode group."""
    smg_port: Port = 7400
    """smg's first port. It takes five on loopback for each model with prefill and decode groups."""
    archive: AbsolutePath | None = None
    """A `docker save` file that holds these images, on any one of the routers' hosts."""

    @property
    def scraped_port(self) -> int:
        return self.metrics_port or self.port + (1000 if self.port <= 64535 else -1000)
