"""`vllm-cluster logs`."""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Annotated

import typer

from ..agent.engine.logs import after, position_of_last
from ..agent.host import container_logs
from ..contract.target import Target
from ..plan import Place, StackPlan
from ..plan.stack import MONITORING, ROUTER
from ..remote import Fleet, HostError, Session
from ..steps.activation import on_our_clock
from .common import (
    ClusterOption,
    HostOption,
    JsonOption,
    StackOption,
    bad_input,
    load_plan,
    notes,
    print_json,
    reach,
)
from .groups import GroupOption, label, nodes_on

_FOLLOW_SECONDS = 0.5


@dataclass
class _EngineLog:
    group: str
    place: Place
    position: tuple[int, int] | None = None

    def news(self, host: Session[Target], lines: int) -> Iterator[str]:
        more = True
        while more:
            tail = host.call(after, self.position or host.call(position_of_last, lines))
            self.position, more = tail.position, tail.more
            yield from tail.lines


@dataclass
class _RouterLog:
    group: str
    place: Place
    positions: dict[str, str] = field(default_factory=dict)

    def news(self, host: Session[Target], lines: int) -> Iterator[str]:
        printed = host.call(container_logs.after, self.positions, lines)
        self.positions = printed.positions
        yield from printed.lines


_Log = _EngineLog | _RouterLog


def logs(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    host: HostOption = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing new lines.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many lines of each host.")] = 200,
    as_json: JsonOption = False,
) -> None:
    """Print the engines' logs, merged by time and labelled by host.

    `--group router` gives the routers', and `--group monitoring` those of Prometheus and its companions.

    Example: vllm-cluster logs --stack ascend --host worker -f
    """
    planned = load_plan(stack, cluster)
    sources = {label(planned, log.group, log.place.name): log for log in _chosen(planned, group, host)}
    hosts = [Target(name, log.place.ssh, log.place.folder) for name, log in sources.items()]
    with reach(hosts) as (fleet, unreachable):
        for problem in unreachable.values():
            notes.print(problem)
        while fleet.sessions:
            fleet = _print_news(fleet, sources, lines, as_json)
            if not follow:
                break
            time.sleep(_FOLLOW_SECONDS)
    raise typer.Exit(1 if unreachable or not fleet.sessions else 0)


def _chosen(stack: StackPlan, group: str | None, host: str | None) -> list[_Log]:
    if group == MONITORING and stack.monitoring:
        return [_RouterLog(MONITORING, stack.monitoring)]
    if group != ROUTER or not stack.routers:
        return [_EngineLog(plan.group, node) for plan, node in nodes_on(stack, group, host)]
    names = [place.name for place in stack.routers]
    if host not in (None, *names):
        raise bad_input("--host", f"no router runs on `{host}`. Name one of {', '.join(names)}.")
    return [_RouterLog(ROUTER, place) for place in stack.routers if host in (None, place.name)]


def _print_news(fleet: Fleet[Target], sources: dict[str, _Log], lines: int, as_json: bool) -> Fleet[Target]:
    """Returns the hosts that still answer."""
    failures: dict[str, HostError] = {}

    def read(host: Session[Target]) -> Iterator[tuple[str, str, str]]:
        try:
            for line in sources[host.name].news(host, lines):
                when, _, text = on_our_clock(host, line).partition(" ")
                yield when, text, host.name
        except HostError as failure:
            failures[host.name] = failure

    def begin(host: Session[Target]) -> Iterator[tuple[str, str, str]]:
        """Asks for the first batch at once, so that the hosts answer side by side."""
        entries = read(host)
        return chain(list(islice(entries, 1)), entries)

    width = max(len(host.name) for host in fleet)
    for when, text, name in heapq.merge(*fleet.each(begin).values(), key=lambda entry: entry[0]):
        if as_json:
            log = sources[name]
            print_json({"time": when, "group": log.group, "host": log.place.name, "text": text}, indent=None)
        else:
            print(f"{when[:19]}Z {name:{width}} | {text}", flush=True)
    for failure in failures.values():
        notes.print(str(failure))
    return Fleet(host for host in fleet if host.name not in failures)
