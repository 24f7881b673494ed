"""Try the model, the image and the devices together, while the old service still answers."""

from dataclasses import replace

from ...contract.preflight import Host, Request
from ..mounts import adapters_on
from ..types import Node, Plan

# The only variables that bear on the answers: a change to any other need not be checked.
_VARIABLES = ("PYTHONPATH", "VLLM_ALLOW_LONG_MAX_MODEL_LEN", "VLLM_PLUGINS")
_JUDGED_VARIABLES = ("NCCL_CROSS_NIC", "NCCL_IB_HCA", "TIKTOKEN_ENCODINGS_BASE", "TIKTOKEN_RS_CACHE_DIR")


def request(plan: Plan) -> Request:
    spec, hosts = plan.spec, [_host(plan, node) for node in plan.nodes]
    return Request(spec.platform, plan.head.launch.model, plan.mode == "ray", spec.checks.waive, hosts)


def _host(plan: Plan, node: Node) -> Host:
    container = replace(node.container, command=[], labels={})
    env = {name: value for name, value in node.env.items() if name in _VARIABLES}
    judged = {name: value for name, value in node.env.items() if name in _JUDGED_VARIABLES} or None
    adapters = adapters_on(plan.spec, node.host) or None
    return Host(*node.target, node.weights, node.cards, container, node.launch.flags, env, adapters, judged)
