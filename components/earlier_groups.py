"""What the state knows of a stack's groups, also of those that the stack file has dropped."""

import json
from collections.abc import Iterator

from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.service import EndpointRequest, ServiceHost
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.plan.stack import MONITORING, ROUTER, with_group
from vllm_cluster.spec.errors import Fault, SpecError
from vllm_cluster.spec.groups import DEFAULT_GROUP

from .state import State


def groups_in_state(state: State, cluster: str) -> list[str]:
    names = {folder.rpartition("/")[2] for folder in state.folders().values()}
    groups = {name.removeprefix(f"{cluster}.") for name in names if name.startswith(f"{cluster}.")}
    return [*([DEFAULT_GROUP] if cluster in names else []), *sorted(groups - {ROUTER, MONITORING})]


def refuse_held_cards(name: str, stack: StackPlan, state: State) -> None:
    """A group gives up cards and ports only at the end of an `up`, and another is checked at the start."""
    held = {
        group: from_json(EndpointRequest, json.loads(request)).hosts
        for group in groups_in_state(state, stack.cluster)
        if (request := state.of(f"{with_group(name, group)}-endpoint").get("stdin"))
        and not state.of(f"{with_group(name, group)}-pause")
    }
    if faults := [fault for plan in stack.active for fault in _held_by_others(stack, plan, held)]:
        raise SpecError(faults)


def _held_by_others(stack: StackPlan, plan: Plan, held: dict[str, list[ServiceHost]]) -> Iterator[Fault]:
    nodes = {node.ssh.address: node for node in plan.nodes}
    for group, hosts in held.items():
        for host in hosts if group != plan.group else ():
            if not (node := nodes.get(host.ssh.address)):
                continue
            cards, ports = (
                set(node.cards) & set(host.claim.cards),
                set(node.claim.ports) & set(host.claim.ports),
            )
            if not (cards or ports):
                continue
            what = "cards are" if cards else f"port {min(ports)} is"
            problem = f"{node.name}'s {what} still the group {group}'s."
            pause = f"Set `paused: true` on {plan.group} for one `up`, which frees that, and then remove it."
            keep = f"To keep its service running, keep a group named {group}."
            if not stack.spec.groups:
                yield Fault("groups", f"{problem} {keep}")
            else:
                advice = pause if group in stack.spec.groups else f"{keep} Otherwise: {pause}"
                yield Fault(f"groups.{plan.group}", f"{problem} {advice}")
            return
