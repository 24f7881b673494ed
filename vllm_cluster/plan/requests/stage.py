from ..types import Json, Node, Plan
from .driver import waived_on


def request(plan: Plan, node: Node) -> Json:
    """`host` is no part of the revision, so changing it restarts nothing."""
    return node.launch | {"host": {"starter": plan.spec.container.starter, "waived": waived_on(plan, node)}}
