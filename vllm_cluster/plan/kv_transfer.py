"""What a role adds to a group's plan. Each function gives nothing for a group without one."""

from ..agent.engine.middleware.vllm_cluster_guard import HALF_VARIABLE
from ..agent.engine.patches import merge_patch
from ..contract.launch import UCX_DEVICES, Flags
from ..contract.split import half, pairing
from ..platforms import platform_for
from ..platforms.connector import FLAG, HOST_VARIABLE
from ..spec import ClusterSpec, Host
from ..spec.pair_rules import compared
from .digest import digest
from .mounts import model_in_container


def flags(spec: ClusterSpec) -> Flags:
    connector = platform_for(spec).connector
    if connector is None:
        return {}
    return {FLAG: merge_patch(connector.fixed() | connector.defaults(), connector.given())}


def env(spec: ClusterSpec, host: Host, address: str) -> dict[str, str]:
    connector = platform_for(spec).connector
    if connector is None:
        return {}
    own = half(connector.pairing.role, pairing(spec.container.image, cache_format(spec)))
    return connector.env(host, address) | {HALF_VARIABLE: own}


def host_variables(spec: ClusterSpec) -> list[str]:
    """Those that differ between the hosts of a group."""
    return [HOST_VARIABLE, UCX_DEVICES] if spec.pairing else []


def ports(spec: ClusterSpec, index: int) -> dict[str, int]:
    connector = platform_for(spec).connector
    return connector.ports(index) if connector else {}


def cache_format(spec: ClusterSpec) -> str | None:
    """A digest of all that two halves must share besides their image."""
    connector = platform_for(spec).connector
    if connector is None:
        return None
    halves = connector.pairing.prefill, connector.pairing.decode
    shapes = [[half.tensor, half.pipeline, half.data] for half in halves if connector.states_shapes]
    shared = {key: value for key, value in compared(spec).items() if value and key != "container.image"}
    return digest([shared, model_in_container(spec), shapes])
