"""What one host can see of the settings that fail a start late."""

from __future__ import annotations

from ...contract.findings import Finding
from .. import accelerators
from ..host.text import text_of

_PORT_RANGE = "/proc/sys/net/ipv4/ip_local_port_range"
_RAY_WORKERS_FIRST, _RAY_WORKERS_LAST = 10002, 19999


def check(
    platform: str, env: dict[str, str], cards: list[int], ray: bool, spans_hosts: bool
) -> list[Finding]:
    """`env` is the engine's, over the image's."""
    of_ray = _ray_ports(text_of(_PORT_RANGE)) if ray else []
    return [*of_ray, *accelerators.get(platform).check_engine(env, cards, spans_hosts)]


def _ray_ports(port_range: str) -> list[Finding]:
    ends = [int(port) for port in port_range.split()]
    if not ends or ends[0] > _RAY_WORKERS_LAST or ends[1] < _RAY_WORKERS_FIRST:
        return []
    message = (
        f"the kernel hands out ports from {ends[0]}, and `ray start` fails when it draws one in its workers' "
        f"range, {_RAY_WORKERS_FIRST} to {_RAY_WORKERS_LAST}. Begin net.ipv4.ip_local_port_range above that."
    )
    return [Finding("ray-ports", message, "warning")]
