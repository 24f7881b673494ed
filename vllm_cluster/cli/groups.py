"""Which groups and hosts a command is about."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated, TypeVar

import typer

from ..contract.service import ServiceHost
from ..plan import Node, Plan, StackPlan
from ..plan.requests import service
from .common import bad_input

T = TypeVar("T")
R = TypeVar("R")

GroupOption = Annotated[
    str | None, typer.Option("--group", "-g", help="A group's name in the stack.", show_default=False)
]
# Groups may share a host, and sshd begins to drop logins when ten are under way.
_AT_ONCE = 8


def all_or_named(stack: StackPlan, group: str | None) -> list[Plan]:
    found = [plan for plan in stack.groups if group in (None, plan.group)]
    if not found:
        raise bad_input("--group", f"the stack has no group `{group}`. Name one of {names_of(stack.groups)}.")
    return found


def unpaused(stack: StackPlan, group: str | None) -> list[Plan]:
    named = all_or_named(stack, group)
    if found := [plan for plan in named if not plan.paused]:
        return found
    problem = "this group is paused" if len(named) == 1 else "every group is paused"
    raise bad_input(
        names_of(named), f"{problem}. Remove `paused: true` from the stack file, and run `pulumi up`."
    )


def to_look_at(stack: StackPlan, group: str | None) -> list[Plan]:
    """A paused group's hosts may be down, so it is left out unless nothing else is asked for."""
    named = all_or_named(stack, group)
    return [plan for plan in named if not plan.paused] or named


def generating(stack: StackPlan, group: str | None) -> Plan:
    plans = unpaused(stack, group)
    chosen = first_of(plans)
    if (task := chosen.spec.model.task) != "generate":
        others = [plan for plan in stack.active if plan.spec.model.task == "generate"]
        advice = f"Name one of {names_of(others)} with --group." if others else "Call its URL instead."
        raise bad_input(chosen.group, f"this group's task is {task}, so it writes no text. {advice}")
    return chosen


def first_of(plans: Sequence[Plan]) -> Plan:
    """The first that answers a chat by itself, if one does."""
    return min(plans, key=lambda plan: (plan.spec.model.task != "generate", plan.role == "prefill"))


def nodes_on(stack: StackPlan, group: str | None, host: str | None) -> list[tuple[Plan, Node]]:
    """Paused groups count as in `to_look_at`."""
    nodes = [(plan, node) for plan in all_or_named(stack, group) for node in plan.nodes]
    found = [(plan, node) for plan, node in nodes if host in (None, node.name)]
    if not found:
        whose = f"the group {group}" if group else "the stack"
        names = ", ".join(dict.fromkeys(node.name for _, node in nodes))
        has_router = not group and any(place.name == host for place in stack.routers)
        problem = f"{host} runs only a router" if has_router else f"{whose} has no host `{host}`"
        raise bad_input("--host", f"{problem}. Name one of {names}.")
    return [(plan, node) for plan, node in found if not plan.paused] or found


def label(stack: StackPlan, group: str, host: str) -> str:
    return host if stack.is_plain else f"{group}/{host}"


def labelled(stack: StackPlan, plan: Plan, node: Node) -> ServiceHost:
    """Under a name that tells it from the same host in another group."""
    return replace(service.host(node), name=label(stack, plan.group, node.name))


def names_of(plans: Sequence[Plan]) -> str:
    return ", ".join(plan.group for plan in plans)


def side_by_side(work: Callable[[T], R], items: Sequence[T], at_once: int = _AT_ONCE) -> list[R]:
    if len(items) == 1:
        # Here Ctrl-C reaches it.
        return [work(items[0])]
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(work, items))
