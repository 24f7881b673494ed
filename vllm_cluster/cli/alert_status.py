"""The alerts that fire, for `status`."""

from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from ..agent.monitoring.observation import firing
from ..contract.monitoring import GRAFANA, Alert
from ..contract.target import Target
from ..plan import StackPlan
from ..remote import HostError
from .common import BRIEF_LOGIN_SECONDS, reach


@dataclass(frozen=True)
class Alerts:
    firing: list[Alert] | None = None
    """None if nothing is known of them."""
    problem: str = ""


def gather(stack: StackPlan) -> Alerts:
    if not (place := stack.monitoring):
        return Alerts()
    with reach([Target(*place.target)], None, BRIEF_LOGIN_SECONDS) as (fleet, unreachable):
        try:
            found = None if unreachable else fleet.head.call(firing)
        except HostError as failure:
            unreachable = {place.name: str(failure)}
    if unreachable:
        return Alerts(problem=f"No alert is known. {unreachable[place.name]}")
    if found is None:
        return Alerts(problem=f"{place.name} has no monitoring yet. Run `pulumi up`.")
    return Alerts(sorted(found, key=lambda one: (one.severity, one.name, one.host)))


def render(stack: StackPlan, alerts: Alerts) -> RenderableType:
    count = "" if alerts.firing is None else f": {len(alerts.firing) or 'none'} firing"
    lines = [Text.assemble(("Alerts", "bold"), f"{count}. Grafana is at {stack.monitoring_url(GRAFANA)}")]
    for one in alerts.firing or []:
        name = (one.name, "red" if one.severity == "critical" else "yellow")
        lines += [Text.assemble("  ", name, f": {one.summary}"), Text(f"    {one.next}")]
    return Group(*lines, *([Text(alerts.problem)] if alerts.problem else []))
