"""Refuses what is known to stop `up`. For new hosts it reports all that they lack, and not only the first."""

from collections.abc import Mapping

import pulumi

from vllm_cluster.contract.findings import Finding
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.steps import known_faults
from vllm_cluster.steps.findings import by_cause, enforce

from .observation import Observation


def refuse_faults(stack: StackPlan, seen: Mapping[str, Observation]) -> None:
    faults = [fault for one in seen.values() for fault in one.faults]
    new = [plan for plan in stack.active if seen[plan.group].is_new]
    is_preview = any(one.is_preview for one in seen.values())
    # Each group and the routers have checks of their own, and Pulumi stops at the first that fails.
    is_needed = faults if is_preview else not stack.is_plain or any(one.may_lack for one in seen.values())
    if new and is_needed:
        has_routers = any(name.endswith("-router_config") for name in seen[new[0].group].state.by_name)
        errors = _errors(stack, new, with_routers=not has_routers)
        if not is_preview:
            enforce(errors, [])
        groups = {plan.group for plan in new}
        faults = errors + [one for name in seen if name not in groups for one in seen[name].faults] or faults
    known_faults.refuse(faults)


def _errors(stack: StackPlan, plans: list[Plan], with_routers: bool) -> list[Finding]:
    """With none, the steps run, and give the warnings themselves."""
    # Here, so that later runs do not pay for them.
    from vllm_cluster.agent.checks.catalog import ADVICE
    from vllm_cluster.examination import examine

    result = examine(stack, plans, with_routers)
    for found in by_cause(result.findings if result.errors else []):
        if found.level == "warning" and found.check not in ADVICE:
            pulumi.log.warn(str(found))
    return result.errors
