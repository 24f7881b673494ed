"""The hosts between which `vllm-cluster fabric` measures."""

from collections.abc import Sequence
from dataclasses import replace

from ...contract.fabric import FabricHost, Ring
from ..stack import StackPlan
from ..types import Node, Plan
from .checks import forces_roce

_VARIABLES = ("NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "NCCL_IB_TC", "HCCL_RDMA_TC")


def rings(stack: StackPlan, plans: Sequence[Plan]) -> list[Ring]:
    """One for each group of several hosts. Prefill and decode groups of a model have one together."""
    together = {tuple(one.group for one in _with_partners(stack, plan)) for plan in plans}
    found = (_ring([stack.group(name) for name in names]) for names in sorted(together))
    return [ring for ring in found if len(ring.hosts) > 1]


def _with_partners(stack: StackPlan, plan: Plan) -> list[Plan]:
    if not plan.role or plan.paused:
        return [plan]
    name = plan.spec.model.served_name
    return [other for other in stack.active if other.spec.model.served_name == name]


def _ring(plans: list[Plan]) -> Ring:
    hosts: dict[str, FabricHost] = {}
    for plan in plans:
        for node in plan.nodes:
            host = hosts.get(node.name) or _host(plan, node)
            hosts[node.name] = replace(host, cards=sorted({*host.cards, *node.cards}))
    return Ring(list(hosts.values()), any(forces_roce(node) for plan in plans for node in plan.nodes))


def _host(plan: Plan, node: Node) -> FabricHost:
    env = {name: node.env[name] for name in _VARIABLES if name in node.env}
    return FabricHost(*node.target, plan.spec.platform, node.cluster_address, node.cards, env)
