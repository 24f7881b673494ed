"""What a step needs to stop some groups of a stack without failing a request."""

from collections.abc import Sequence

from ...contract.router import Replica, Rolling, Stop
from ...contract.service import PauseRequest
from ...contract.target import Target
from ..stack import StackPlan
from ..types import Plan


def request(stack: StackPlan, plans: Sequence[Plan]) -> Rolling | None:
    """None if there is neither a router nor a replica to think of."""
    stopping = {plan.group for plan in plans}
    stops = [_stop(stack, plan, stopping) for plan in plans]
    if not stack.routers and not any(stop.replicas for stop in stops):
        return None
    optional = [place.name for place in stack.routers if stack.may_be_down(place.name)]
    return Rolling([Target(*place.target) for place in stack.routers], stops, optional)


def pause(stack: StackPlan, plan: Plan) -> PauseRequest:
    return PauseRequest([Target(*node.target) for node in plan.nodes], request(stack, [plan]))


def _stop(stack: StackPlan, plan: Plan, stopping: set[str]) -> Stop:
    others = [other for other in stack.replicas_of(plan) if other.group not in stopping]
    replicas = [Replica(other.group, Target(*other.head.target)) for other in others]
    timeouts = plan.spec.serve.timeouts
    return Stop(plan.group, Target(*plan.head.target), replicas, timeouts.drain, timeouts.start)
