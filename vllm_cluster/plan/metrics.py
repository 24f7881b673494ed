"""Where the supervisors of a group serve their metrics."""

from ..contract import metrics
from ..contract.addresses import bracketed
from .stack import StackPlan
from .types import Node, Plan


def port_of(plan: Plan, node: Node) -> int:
    return plan.spec.serve.metrics_port or metrics.port_of(node.launch)


def target_of(plan: Plan, node: Node) -> str:
    """ADDRESS:PORT, for Prometheus. A supervisor that listens on every address has the cluster's too."""
    address = metrics.address_of(node.launch)
    address = node.cluster_address if address in (metrics.EVERY_ADDRESS, "::") else address
    return f"{bracketed(address)}:{port_of(plan, node)}"


def clashes(stack: StackPlan) -> list[str]:
    """A paused group has its supervisors too."""
    owners: dict[tuple[str, int], str] = {}
    return [
        f"The groups {owner} and {plan.group} both have the metrics port {port} on {node.name}, so one will "
        f"have no metrics. Set groups.{plan.group}.serve.metricsPort."
        for plan in stack.groups
        for node in plan.nodes
        if (owner := owners.setdefault((node.name, port := port_of(plan, node)), plan.group)) != plan.group
    ]
