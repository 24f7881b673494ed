"""The Prometheus metrics that every supervisor serves, over plain HTTP and without a key, and their port.

No sample names its own host or group: whoever scrapes adds those as labels of the target, which
`plan.metrics.target_of` gives. A value that is not known is left out, and never 0.
"""

from __future__ import annotations

import zlib

from .frozen import frozen
from .launch import Launch

PATH = "/metrics"
FIRST_PORT, PORT_COUNT = 28000, 1000
EVERY_ADDRESS = "0.0.0.0"


def port_of(launch: Launch) -> int:
    """The port unless `serve.metricsPort` names one. It is no part of a revision or a container.

    It follows from the cluster's name, since a stopped or paused group shares even its cards and its other
    ports with one that runs. A supervisor that finds it taken goes on without it, and keeps trying.
    """
    cluster = launch.container.name.rpartition(f"-{launch.node}-")[0]
    first = zlib.crc32(cluster.encode())
    own = [launch.group_port, launch.ray and launch.ray.port, *(launch.flags or {}).values()]
    ports = (FIRST_PORT + (first + step) % PORT_COUNT for step in range(PORT_COUNT))
    return next(port for port in ports if port not in own)


def address_of(launch: Launch) -> str:
    """A head listens only where its engine does."""
    return str((launch.flags or {}).get("host", EVERY_ADDRESS)) if launch.role == "head" else EVERY_ADDRESS


@frozen
class Metric:
    name: str
    type: str
    labels: tuple[str, ...]
    help: str


ALL: list[Metric] = []


def _metric(name: str, help: str, *labels: str) -> Metric:
    ALL.append(
        Metric(f"vllm_cluster_{name}", "counter" if name.endswith("_total") else "gauge", labels, help)
    )
    return ALL[-1]


# Each of these values has a sample all the time, which is 1 or 0.
NODE_PHASES = ("idle", "checking", "blocked", "ready", "running", "exited", "stopping")
GROUP_PHASES = ("idle", "waiting", "starting", "serving", "draining", "down", "held")
PLANNED_REASONS = ("change", "drain", "stop", "pause", "driver", "takeover")
"""`change` lasts from an `up`, `start` or `restart` until the engine serves or has failed. The last four are
holds, which last until an operator ends them. A supervisor is away for some seconds when its container
changes or a hold begins, and for a whole reboot under `driver`: the last sample before tells why. Only the
head knows of a drain, a `start` or a `restart`."""

# The causes of a failure in whose logs the diagnosis finds nothing. All others are the ids of its findings.
HOST_LOST, HANG, UNKNOWN = "host-lost", "hang", "unknown"

# From every node.
INFO = _metric("supervisor_info", "Always 1. The role is head or worker.", "role", "platform", "agent")
REVISION = _metric("revision_info", "Always 1. The revision that runs here, or else is staged.", "revision")
NODE_PHASE = _metric("node_phase", "1 for the phase of this node's engine.", "phase")
PLANNED = _metric("planned", "1 while an operator's action explains an engine that does not serve.", "reason")
DISK_FREE = _metric("disk_free_bytes", "Free room on the disk of the state or of the model.", "disk")
DISK_SIZE = _metric("disk_size_bytes", "The size of that disk.", "disk")
CARDS_READABLE = _metric("cards_readable", "1 if the vendor's tool gave an answer about the cards.")
CARD_HEALTHY = _metric("card_healthy", "0 for a card of this node that is broken or missing.", "card")
CARD_INFO = _metric("card_info", "Always 1. The health is in the tool's words.", "card", "name", "health")
CARD_MEMORY_USED = _metric("card_memory_used_bytes", "The card's memory in use.", "card")
CARD_MEMORY_SIZE = _metric("card_memory_size_bytes", "All of the card's memory.", "card")
CARD_TEMPERATURE = _metric("card_temperature_celsius", "The card's temperature.", "card")
LINK_UP = _metric("link_up", "1 if a NIC, RDMA port or NPU port that leads to other hosts is up.", "link")
LINK_RATE = _metric("link_rate_bytes_per_second", "The rate that a NIC or RDMA port has agreed on.", "link")

# From the head alone. The counters lie on its disk, and so outlast a reboot.
SERVING = _metric("serving", "1 while the group has answered its probes and takes requests.")
GROUP_PHASE = _metric("group_phase", "1 for the group's phase. In down it has given up.", "phase")
MEMBER_PRESENT = _metric("member_present", "1 if the head hears that host. Left out while held.", "member")
RESTARTS = _metric("restarts_total", "Restarts after a fault. Planned ones do not count.")
FAILED_STARTS = _metric("failed_starts", "Starts in a row that have failed.")
RESTART_BUDGET = _metric("restart_budget", "The failed starts in a row at which the group gives up.")
LAST_FAILURE = _metric(
    "last_failure_timestamp_seconds",
    "When the group last failed, with the diagnosed cause and the host that showed it. One sample at most.",
    "cause",
    "member",
)
ROLLBACKS = _metric("rollbacks_total", "Changes that did not come up, and were rolled back.")
ROLLED_BACK = _metric("rolled_back", "1 from a rollback until the next up, start or restart.")
LAST_START = _metric("last_start_timestamp_seconds", "When the group last began to serve.")
START_DURATION = _metric("last_start_duration_seconds", "How long that start took, up to its first tokens.")
PROBE_DURATION = _metric(
    "probe_duration_seconds",
    "How long the rank's last probe took, or the open one if that is longer.",
    "rank",
)
CERTIFICATE_END = _metric("certificate_expiry_timestamp_seconds", "When the engine's TLS certificate ends.")
