"""What the routers are doing, for `status`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..agent.router import control, report
from ..contract.codec import SnakeCase
from ..contract.router import RouteStatus, Settings
from ..contract.target import Target
from ..plan import Place, StackPlan
from ..remote import HostError
from .common import BRIEF_LOGIN_SECONDS, reach
from .group_status import coloured
from .groups import side_by_side


@dataclass(frozen=True)
class RouterView(SnakeCase):
    name: str
    phase: str
    """running, down, absent or unreachable."""
    detail: str = ""
    holds_address: bool = False
    groups: dict[str, RouteStatus] = field(default_factory=dict)
    smg: dict[str, str] = field(default_factory=dict)
    """By split model, up or down."""


@dataclass(frozen=True)
class Routers:
    views: list[RouterView]
    url: str | None
    """None if no host has a router."""
    address: str | None
    """The one that they share."""
    notes: list[str]

    @property
    def work(self) -> bool:
        is_held = not self.address or any(view.holds_address for view in self.views)
        return is_held and all(
            view.phase == "running" and "down" not in view.smg.values() for view in self.views
        )


def gather(stack: StackPlan) -> Routers:
    if not stack.routers:
        return Routers([], None, None, [])
    seen = side_by_side(lambda place: _read(stack, place), stack.routers)
    views = [view for view, _ in seen]
    settings = next((settings for _, settings in seen if settings), None)
    if settings:
        address, url = settings.shared.address if settings.shared else None, _url(stack, settings)
        return Routers(
            views, url, address, [*_differences(stack, settings, url), *_of_address(address, views)]
        )
    if all(view.phase == "absent" for view in views):
        return Routers(views, None, None, [f"No router is deployed. `pulumi up` puts one at {stack.url}."])
    return Routers(views, stack.url, None, ["No router says what it runs, so the URL is the stack file's."])


def _read(stack: StackPlan, place: Place) -> tuple[RouterView, Settings | None]:
    name, seconds = place.name, BRIEF_LOGIN_SECONDS if stack.may_be_down(place.name) else None
    with reach([Target(*place.target)], None, seconds) as (fleet, unreachable):
        if unreachable:
            return RouterView(name, "unreachable", unreachable[name]), None
        try:
            status, settings = fleet.head.call(control.read), fleet.head.call(report.settings)
        except HostError as failure:
            return RouterView(name, "unreachable", str(failure)), None
    if status is None:
        return RouterView(name, "absent", f"{name}: it has no router. Run `pulumi up`."), None
    if not status.running:
        detail = f"{name}: HAProxy does not run. See `vllm-cluster logs --group router`, and run `pulumi up`."
        return RouterView(name, "down", detail, status.holds_address), settings
    lost = ", ".join(model for model, state in status.smg.items() if state == "down")
    detail = (
        lost and f"{name}: smg does not answer, so the decode groups of {lost} work alone. Run `pulumi up`."
    )
    return RouterView(name, "running", detail, status.holds_address, status.groups, status.smg), settings


def _url(stack: StackPlan, settings: Settings) -> str:
    named = stack.spec.router.hostname if stack.spec.router else None
    host = named or (settings.shared.address if settings.shared else stack.routers[0].login.hostname)
    return f"{'https' if settings.tls else 'http'}://{host}:{settings.port}/v1"


def _differences(stack: StackPlan, settings: Settings, url: str) -> Iterator[str]:
    if url != stack.url:
        yield f"The stack file gives the routers the URL {stack.url}. That is not what runs."
    routed = [route.group for route in settings.routes]
    if dropped := [name for name in routed if name not in (plan.group for plan in stack.groups)]:
        yield f"The routers still have {', '.join(dropped)}, though the stack file does not."
    if missing := [plan.group for plan in stack.active if plan.group not in routed]:
        yield f"The routers do not have {', '.join(missing)} yet. Run `pulumi up`."


def _of_address(address: str | None, views: list[RouterView]) -> Iterator[str]:
    holders = [view.name for view in views if view.holds_address]
    if address and not holders:
        yield f"No router that answers holds {address}. See `vllm-cluster logs --group router`."
    elif len(holders) > 1:
        yield f"{' and '.join(holders)} each hold {address}. Let VRRP (IP protocol 112) pass between them."


def render(routers: Routers) -> RenderableType:
    table = Table("Router", "Phase", "Groups (requests)", box=box.SIMPLE_HEAD)
    for view in routers.views:
        groups = (
            Text.assemble(f"{name} ", coloured(route.state), f" ({route.requests})")
            for name, route in view.groups.items()
        )
        holds = f", holds {routers.address}" if view.holds_address else ""
        table.add_row(view.name, coloured(view.phase) + Text(holds), Text(", ").join(groups))
    title = Text.assemble(("Routers", "bold"), f" at {routers.url}" if routers.url else "")
    lines = [*(view.detail for view in routers.views if view.detail), *routers.notes]
    return Group(title, table, *map(Text, lines))
