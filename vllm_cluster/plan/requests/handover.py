from ..types import Json, Plan


def request(plan: Plan) -> Json:
    return {"hosts": [node.target() | {"container": node.container_identity} for node in plan.nodes]}
