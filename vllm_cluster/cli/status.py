"""`vllm-cluster status`."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.live import Live

from ..plan import Plan, StackPlan
from . import alert_status, group_status, router_status
from .alert_status import Alerts
from .common import ClusterOption, JsonOption, StackOption, console, load_plan, print_json
from .group_status import View
from .groups import GroupOption, all_or_named, side_by_side
from .router_status import Routers


@dataclass(frozen=True)
class _State:
    groups: dict[str, View]
    routers: Routers
    alerts: Alerts


def status(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Keep it up to date. With --json: one object a line.")
    ] = False,
) -> None:
    """Show what runs: each group, node and router, and the alerts that fire.

    Exits 1 unless all serve that are not paused.

    Example: vllm-cluster status --stack ascend --watch
    """
    planned = load_plan(stack, cluster)
    plans = all_or_named(planned, group)
    with Live(console=console, auto_refresh=False, redirect_stdout=False, transient=as_json) as live:
        while True:
            state = _gather(planned, plans, stack)
            if as_json:
                print_json(_as_json(state), indent=None if watch else 2)
            else:
                live.update(_render(planned, state), refresh=True)
            if not watch:
                break
            time.sleep(2)
    serving = all(plan.paused or state.groups[plan.group].phase == "serving" for plan in plans)
    raise typer.Exit(0 if serving and state.routers.work else 1)


def _gather(planned: StackPlan, plans: list[Plan], stack: str | None) -> _State:
    with ThreadPoolExecutor(2) as pool:
        routers = pool.submit(router_status.gather, planned)
        alerts = pool.submit(alert_status.gather, planned)
        views = side_by_side(lambda plan: group_status.gather(plan, stack), plans)
    groups = {plan.group: view for plan, view in zip(plans, views, strict=True)}
    return _State(groups, routers.result(), alerts.result())


def _as_json(state: _State) -> dict[str, object]:
    first = next(iter(state.groups.values()))
    return first.to_json() | {
        "url": state.routers.url or first.url,
        "notes": [*first.notes, *state.routers.notes, *filter(None, [state.alerts.problem])],
        "groups": {name: view.to_json() for name, view in state.groups.items()},
        "routers": state.routers.views,
        "alerts": state.alerts.firing,
    }


def _render(planned: StackPlan, state: _State) -> RenderableType:
    parts = [router_status.render(state.routers)] if planned.routers else []
    for name, view in state.groups.items():
        title = "" if planned.is_plain else f"Group {name}: "
        parts += ["", group_status.render(view, title)] if parts else [group_status.render(view, title)]
    return Group(*parts, *(["", alert_status.render(planned, state.alerts)] if planned.monitoring else []))
