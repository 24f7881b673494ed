"""Where the supervisors of a group serve their metrics."""

from ..contract import metrics
from .types import Node, Plan


def port_of(plan: Plan, node: Node) -> int:
    return plan.spec.serve.metrics_port or metrics.port_of(node.launch)


def target_of(plan: Plan, node: Node) -> str:
    """ADDRESS:PORT, for Prometheus. A supervisor that listens on every address has the cluster's too."""
    address = metrics.address_of(node.launch)
    address = node.cluster_address if address in (metrics.EVERY_ADDRESS, "::") else address
    return f"{f'[{address}]' if ':' in address else address}:{port_of(plan, node)}"
