from ..types import Json, Plan


def request(plan: Plan) -> Json:
    return {
        "apiKey": plan.head.launch["apiKey"],
        "rdma": "NCCL_IB_HCA" in plan.head.env,
        "takeOver": plan.spec.container.take_over,
        "hosts": [
            node.target() | {"claim": node.claim, "container": node.container["name"]} for node in plan.nodes
        ],
    }
