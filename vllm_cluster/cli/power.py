"""`vllm-cluster restart`, `stop` and `start`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Annotated, TypeVar

import typer

from ..agent.service import claims, control, endpoint
from ..contract.service import ServiceHost
from ..plan import Plan, StackPlan
from ..plan.requests import rolling
from ..remote import Fleet, HostError
from ..remote.lease import hold_lease
from ..steps import activation
from ..steps.rolling import taken_out
from .common import ClusterOption, JsonOption, StackOption, load_plan, notes, print_json
from .groups import GroupOption, names_of, side_by_side, unpaused
from .service import Service, access, find_service

R = TypeVar("R")


@dataclass(frozen=True)
class _Group:
    """One whose hosts all answer, and are closed to other operators."""

    service: Service
    fleet: Fleet[ServiceHost]
    prefix: str
    """Tells its messages from another group's."""

    @property
    def plan(self) -> Plan:
        return self.service.plan

    def say(self, line: str) -> None:
        notes.print(self.prefix + line)

    def serves(self) -> bool:
        status = self.fleet.head.call(control.status)
        return bool(status and status.serving)


def restart(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Drop the compile caches first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Drain and restart one group at a time, with a new restart budget, and wait until each serves.

    Example: vllm-cluster restart --stack ascend --fresh
    """
    planned = load_plan(stack, cluster)
    with _in_charge(planned, stack, group) as groups:
        _each(groups, lambda one: _require_startable(one, restart=True))
        # One that is down has nothing to lose, and can then stand in for the others.
        waiting = sorted(groups, key=_Group.serves)
        while waiting:
            one = waiting.pop(0)
            try:
                with taken_out(rolling.request(planned, [one.plan]), one.say):
                    _activate(one, restart=True, fresh=fresh)
            except HostError as failure:
                rest = f"\nNot restarted: {names_of([other.plan for other in waiting])}." if waiting else ""
                raise HostError(f"{one.prefix}{failure}{rest}") from None
    _report_serving(groups, as_json)


def stop(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drain and stop the engines, and release their cards and ports. It stays so over a reboot.

    Example: vllm-cluster stop --stack ascend
    """
    planned = load_plan(stack, cluster)
    with _in_charge(planned, stack, group) as groups:
        # When all stop, a router has nowhere else to send a request.
        at_routers = rolling.request(planned, [groups[0].plan]) if group else None
        with taken_out(at_routers, groups[0].say, wait_for_replicas=False, put_back=False):
            changes = {reason for holds in _each(groups, _stop) for reason in holds} - {"stop"}
    if as_json:
        print_json({"phase": "stopped"})
    elif changes:
        print(f"Stopped. The {' and '.join(sorted(changes))} change is still unfinished: run `pulumi up`.")
    else:
        print(f"Stopped. `vllm-cluster start{f' --group {group}' if group else ''}` starts it again.")


def start(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start what is stopped, if its cards and ports are free, and wait until it serves.

    Example: vllm-cluster start --stack ascend
    """
    with _in_charge(load_plan(stack, cluster), stack, group) as groups:
        _each(groups, _require_startable)
        _each(groups, _activate)
    _report_serving(groups, as_json)


def _stop(group: _Group) -> list[str]:
    """Returns the reasons for which it is held down."""
    group.fleet.call(control.stop)
    return [reason for holds in group.fleet.call(control.holds).values() for reason in holds]


def _require_startable(group: _Group, restart: bool = False) -> None:
    group.fleet.head.call(endpoint.active)
    group.fleet.call(control.require_startable)
    activation.await_supervisors(group.fleet)
    if restart and group.serves():
        group.fleet.call(control.require_room)


def _activate(group: _Group, restart: bool = False, fresh: bool = False) -> None:
    group.fleet.call(claims.reclaim)
    activation.activate(group.fleet, None, group.say, restart, fresh)


def _report_serving(groups: list[_Group], as_json: bool) -> None:
    for group in groups:
        service, names = group.service, ", ".join(node.name for node in group.service.nodes)
        serving = f"Serving at {service.url}. It is {service.model}, on {names}."
        for line in (serving, access(bool(service.needs_key)), *service.differences()):
            print(group.prefix + line, file=sys.stderr if as_json else sys.stdout)
    if as_json:
        print_json({"phase": "serving"})


def _each(groups: list[_Group], work: Callable[[_Group], R]) -> list[R]:
    """Side by side. Every group is tried, and every failure is reported."""
    failures = []

    def attempt(group: _Group) -> list[R]:
        try:
            return [work(group)]
        except HostError as failure:
            failures.append(f"{group.prefix}{failure}")
            return []

    results = side_by_side(attempt, groups, at_once=len(groups))
    if failures:
        raise HostError("\n".join(sorted(failures)))
    return [result for some in results for result in some]


@contextmanager
def _in_charge(planned: StackPlan, stack: str | None, group: str | None) -> Iterator[list[_Group]]:
    plans = unpaused(planned, group)
    with ExitStack() as sessions:
        found = side_by_side(
            lambda plan: sessions.enter_context(find_service(plan, stack, notes.print)), plans
        )
        groups = []
        for service in found:
            prefix = "" if planned.is_plain else f"{service.plan.group}: "
            try:
                groups.append(_Group(service, service.whole(), prefix))
                hold_lease(service.plan.cluster, groups[-1].fleet)
            except HostError as failure:
                others = "\nNothing was changed. To act on another group alone, name it with --group."
                raise HostError(f"{prefix}{failure}{others if len(plans) > 1 else ''}") from None
        yield groups
