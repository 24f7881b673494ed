"""Where clients reach the input's service. A stack must not open it wider without saying so."""

import ipaddress
from collections.abc import Iterator

from ..spec.serve import Serve
from .found import Container
from .nodes import Node
from .notes import Notes
from .values import number
from .words import shown

_EVERYWHERE = "The stack listens on all of the head's addresses; serve.host narrows that"


def listener_of(head: Node, port: int, notes: Notes) -> tuple[str, int]:
    """Clients of a bridged container know the host's address and port, not the engine's."""
    host, container = str((head.flags or {}).get("host") or ""), head.container
    if container and container.value("network") != "host":
        if published := list(_published(container, port)):
            host, port = published[0]
            if len({other for other, _ in published}) > 1:
                notes.add("check", "the port is published on several addresses. The stack keeps the first")
        elif container.options and not host.startswith(("127.", "localhost", "::1")):
            notes.add("check", f"the container does not publish port {port}. {_EVERYWHERE}", container.place)
            host = ""
    if host and not _is_address(host):
        notes.add("check", f"the service listened on {shown(host)}, which is no IP address. {_EVERYWHERE}")
        host = ""
    return host or Serve().host, port


def _published(container: Container, port: int) -> Iterator[tuple[str, int]]:
    """From [[ADDRESS:]PORTS:]PORTS[/PROTOCOL], where PORTS is one port or a range."""
    for mapping in container.values("publish"):
        host, outer, inner = ["", "", *mapping.partition("/")[0].rsplit(":", 2)][-3:]
        first, last = number(inner.partition("-")[0]), number(inner.rpartition("-")[2])
        if first and last and first <= port <= last:
            yield host.strip("[]"), (number(outer.partition("-")[0]) or first) + port - first


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return True
