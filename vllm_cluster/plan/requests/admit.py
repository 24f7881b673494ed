from ..types import Json, Plan


def request(plan: Plan) -> Json:
    return {"hosts": [node.target() | {"claim": node.claim} for node in plan.nodes]}
