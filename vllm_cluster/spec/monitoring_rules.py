"""Rules between a stack's monitoring and what else runs on its hosts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .errors import Fault, shortened
from .group_rules import LOOPBACK, Groups, head_ports

if TYPE_CHECKING:
    from .stack import ClusterSpec


def faults(stack: ClusterSpec, groups: Groups) -> Iterator[Fault]:
    if not (monitoring := stack.monitoring):
        return
    host, names = monitoring.host, [host.name for host in stack.hosts]
    if host not in names:
        advice = f"Name one of {shortened(', '.join(names), 200)}."
        yield Fault("monitoring.host", f"no host is called `{host}`. {advice}")
        return
    taken = dict(_ports_on(host, stack, groups))
    for program, port in monitoring.ports:
        key = f"monitoring.ports.{program}"
        if (owner := taken.setdefault(port, key)) != key:
            yield Fault(key, f"{owner} has the port {port} on {host} too. Change one of them.")
    for name, spec in groups.items():
        if spec.serve.host in LOOPBACK and (head := spec.hosts[0].name) != host:
            problem = f"Prometheus on {host} cannot reach {spec.serve.host} on {head}."
            prefix = f"groups.{name}." if stack.groups else ""
            yield Fault(f"{prefix}serve.host", f"{problem} Remove it, or name an address that it reaches.")


def _ports_on(host: str, stack: ClusterSpec, groups: Groups) -> Iterator[tuple[int, str]]:
    """Each with its owner."""
    for name, spec in groups.items():
        ports = list(head_ports(spec).values()) if spec.hosts[0].name == host else []
        if spec.serve.metrics_port and any(own.name == host for own in spec.hosts):
            ports.append(spec.serve.metrics_port)
        yield from ((port, f"the group {name}") for port in ports)
    if stack.router and host in stack.router.hosts:
        yield from ((port, "the router") for port in (stack.router.port, stack.router.scraped_port))
