"""What one group is doing, for `status`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..agent import accelerators
from ..agent.host import memory
from ..agent.service import control, endpoint, running
from ..contract.cards import Card
from ..contract.codec import SnakeCase
from ..contract.status import PAUSE, Failure, GroupStatus, Load, NodeStatus, Status
from ..diagnosis import Diagnosis, diagnose
from ..plan import Plan
from ..remote import HostError
from ..steps.activation import PROMPTS_ARE_LOGGED, logs_of_run
from .common import BRIEF_LOGIN_SECONDS, reach, targets
from .service import ServiceNode, access, find_service

_RATE_SECONDS = 1
_COLOURS = {
    "serving": "green",
    "running": "green",
    "up": "green",
    "paused": "cyan",
    "down": "red",
    "unreachable": "red",
    "absent": "red",
    "silent": "red",
}
_NO_SUPERVISOR = Status(node=NodeStatus(phase="absent", detail="no supervisor runs: `pulumi up`"))


@dataclass(frozen=True)
class Memory(SnakeCase):
    total_mib: int
    free_mib: int


@dataclass
class NodeView:
    name: str
    role: str
    phase: str
    detail: str
    revision: str | None = None
    devices: list[Card] = field(default_factory=list)
    memory: Memory | None = None


@dataclass
class View:
    """What `--json` prints. All of it but `wanted_revision` is about what runs."""

    url: str
    model: str
    phase: str
    detail: str
    revision: str | None
    wanted_revision: str
    restarts: int
    last_error: Failure | None
    load: Load | None
    diagnosis: Diagnosis | None
    nodes: list[NodeView]
    logs_prompts_unasked: bool
    needs_api_key: bool | None
    rolled_back: bool
    notes: list[str]
    """Where the stack file differs from what runs, and what else is amiss."""

    def to_json(self) -> dict[str, object]:
        return vars(self) | {"diagnosis": self.diagnosis and self.diagnosis.to_json()}


def gather(plan: Plan, stack: str | None) -> View:
    if not plan.paused:
        return _gather(plan, stack)
    if not _runs_though_paused(plan):
        return _paused(plan)
    view = _gather(plan, stack)
    view.notes.append("The stack file pauses this group, but it still runs. `pulumi up` stops it.")
    return view


def _runs_though_paused(plan: Plan) -> bool:
    with reach(targets(plan)[:1], None, BRIEF_LOGIN_SECONDS) as (fleet, _):
        seen, _failures = fleet.attempt(lambda host: host.call(control.status))
    return any(status and not status.node.held for status in seen.values())


def _paused(plan: Plan) -> View:
    return View(
        url=plan.url,
        model=plan.spec.model.served_name,
        phase="paused",
        detail="",
        revision=None,
        wanted_revision=plan.revision,
        restarts=0,
        last_error=None,
        load=None,
        diagnosis=None,
        nodes=[NodeView(node.name, node.role, "paused", "") for node in plan.nodes],
        logs_prompts_unasked=False,
        needs_api_key=None,
        rolled_back=False,
        notes=[],
    )


def _gather(plan: Plan, stack: str | None) -> View:
    with find_service(plan, stack) as service:
        nodes = service.nodes
        with ThreadPoolExecutor(len(nodes)) as pool:
            seen = list(pool.map(lambda node: _read(node, node is nodes[0], plan), nodes))
        head, views = seen[0], [reading.node for reading in seen]
        group = head.group or GroupStatus(phase=head.node.phase)
        failed_run = _failed_run(group)
        held = [view.phase for view in views if view.phase in ("stopped", "held", "paused")]
        return View(
            url=service.url,
            model=service.model,
            phase=group.phase if group.serving or not held else min(held),
            detail=group.detail,
            revision=group.active,
            wanted_revision=plan.revision,
            restarts=group.restarts,
            last_error=group.last_error,
            load=head.load,
            diagnosis=diagnose(logs_of_run(service.fleet, failed_run)) if failed_run else None,
            nodes=views,
            logs_prompts_unasked=head.logs_prompts_unasked,
            needs_api_key=service.needs_key,
            rolled_back=service.rolled_back,
            notes=[*service.differences(), *(note for reading in seen for note in reading.notes)],
        )


def _failed_run(group: GroupStatus) -> str | None:
    """A failure from before the last good start does not explain why nothing serves now."""
    error = group.last_error
    if not error or group.phase == "serving" or (group.served_at or "") > error.time:
        return None
    return error.run


@dataclass
class _Reading:
    node: NodeView
    group: GroupStatus | None = None
    load: Load | None = None
    logs_prompts_unasked: bool = False
    notes: list[str] = field(default_factory=list)


def _read(node: ServiceNode, is_head: bool, plan: Plan) -> _Reading:
    role, host, status = "head" if is_head else "worker", node.session, node.running.status or _NO_SUPERVISOR
    if host is None:
        return _Reading(NodeView(node.name, role, "unreachable", node.problem))
    view = NodeView(node.name, role, *_state_of(status, node.running.holds), status.node.revision)
    reading = _Reading(view, status.group)
    planned = (one.launch for one in plan.nodes if one.name == node.name)
    # A broken driver must not hide the rest.
    with suppress(HostError):
        if launch := node.running.launch or next(planned, None):
            cards = host.call(accelerators.read_cards, launch.platform)
            view.devices = [card for card in cards.devices if card.id in launch.cards]
    try:
        mib = host.call(memory.read)
        view.memory = Memory(mib["MemTotal"], mib["MemAvailable"])
        if not status.silence and (problem := host.call(running.disk_problem)):
            reading.notes.append(f"{node.name}: {problem}.")
        if status.silence and is_head and node.running.launch:
            word = "answers" if host.call(running.answers) else "does not answer"
            reading.notes.append(f"The engine {word} at /health.")
        if status.serving:
            reading.load = host.call(endpoint.load, _RATE_SECONDS)
            reading.logs_prompts_unasked = host.call(endpoint.logs_prompts_unasked)
    except HostError as failure:
        return _Reading(NodeView(node.name, role, "unreachable", str(failure)))
    return reading


def _state_of(status: Status, holds: list[str]) -> tuple[str, str]:
    """A node's phase and detail."""
    if status.silence:
        return status.node.phase, status.silence
    if PAUSE in holds:
        return "paused", "the last `pulumi up` paused its group. The next one starts it."
    changes = " and ".join(reason for reason in holds if reason != "stop")
    if changes:
        return "held", f"held down by an unfinished {changes} change. Run `pulumi up` to finish that."
    return "stopped" if status.node.held else status.node.phase, status.node.detail


def render(state: View, title: str = "") -> RenderableType:
    serving = state.phase == "serving"
    parts: list[RenderableType] = [
        Text.assemble((title, "bold"), coloured(state.phase), f"  {state.model} at {state.url}")
    ]
    if state.phase == "paused" and not any(node.detail for node in state.nodes):
        return parts[0]
    if state.needs_api_key is not None:
        parts.append(Text(access(state.needs_api_key)))
    if state.detail:
        parts.append(Text(state.detail))
    if load := state.load:
        requests = f"{load.running} running, {load.waiting} waiting"
        parts.append(Text(f"{requests}, {load.tokens_per_second:g} tokens/s"))
    table = Table("Node", "Role", "Phase", "Revision", "Cards (GiB)", "Host (GiB)", box=box.SIMPLE_HEAD)
    for node in state.nodes:
        used = _used(node.devices), _used([node.memory] if node.memory else [])
        table.add_row(node.name, node.role, coloured(node.phase), node.revision or "", *used)
    parts.append(table)
    parts += [
        Text(_detail(node))
        for node in state.nodes
        if node.detail and not (serving and node.phase == "running")
    ]
    return Group(*parts, *map(Text, _troubles(state)))


def _detail(node: NodeView) -> str:
    return f"{node.name}: {node.detail.removeprefix(node.name + ': ')}"


def _troubles(state: View) -> list[str]:
    lines = [f"Restarts: {state.restarts}", *state.notes]
    if state.logs_prompts_unasked:
        lines.append(PROMPTS_ARE_LOGGED)
    if error := state.last_error:
        lines.append(f"Last error, {error.time[:19]}Z: {error.reason}")
    if diagnosis := state.diagnosis:
        lines += [found.render() for found in diagnosis.findings]
        lines.append(diagnosis.excerpt)
    return lines


def coloured(phase: str) -> Text:
    return Text(phase, f"bold {_COLOURS.get(phase, 'yellow')}")


def _used(memories: Sequence[Card | Memory]) -> str:
    total, free = sum(one.total_mib for one in memories), sum(one.free_mib for one in memories)
    return f"{(total - free) / 1024:.0f} / {total / 1024:.0f}" if memories else ""
