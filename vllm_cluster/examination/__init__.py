"""All checks of a stack at once, for `vllm-cluster check` and a first `up`. They change nothing."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from ..plan import Plan, StackPlan
from . import groups, monitoring, routers, supplies
from .result import Result, merged

__all__ = ["Result", "examine"]

# Groups may share a host, and sshd begins to drop logins when ten are under way.
_AT_ONCE = 8


def examine(stack: StackPlan, plans: Sequence[Plan], with_routers: bool) -> Result:
    """Monitoring is checked with the routers."""
    # The checks listen on ports for a moment, so groups that share a host take turns.
    turns = {host.name: threading.Lock() for host in stack.spec.hosts}

    def in_turn(plan: Plan) -> Result:
        with ExitStack() as held:
            for name in sorted(node.name for node in plan.nodes):
                held.enter_context(turns[name])
            return groups.examine(stack, plan)

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        of_stack = [pool.submit(routers.examine, stack)] if with_routers and stack.routers else []
        of_stack += [pool.submit(monitoring.examine, stack)] if with_routers and stack.monitoring else []
        of_stack.append(pool.submit(supplies.examine, stack, plans, with_routers))
        of_groups = dict(zip((plan.group for plan in plans), pool.map(in_turn, plans), strict=True))
    return merged([*groups.named(of_groups), *(one.result() for one in of_stack)])
