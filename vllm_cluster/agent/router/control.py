"""What a rolling update asks of a router. Each does nothing where no router runs."""

from __future__ import annotations

import threading
import time
from dataclasses import replace
from typing import Callable

from ...contract.router import APPLIED, Route, RouterStatus, RouteStatus
from ..host import network
from ..host.folder import Folder
from ..host.hangup import on_hangup
from ..report import Refusal
from . import drains, master
from .converge import converge
from .render_split import SMG_SERVER

_HEALTH_SECONDS = 20
_LOOK_SECONDS = 0.1


def drain(folder: Folder, groups: list[str], seconds: int) -> int:
    """Takes the groups out for as long as this session lives. Returns how many requests they still have."""
    if not master.running(folder):
        return 0
    drains.begin(folder, groups)
    deadline, caller_left = time.monotonic() + seconds, threading.Event()
    with on_hangup(caller_left.set):
        while True:
            workers = _workers(folder)
            left = sum(one.requests for worker in workers for one in worker.servers if one.name in groups)
            # A worker from before a reload cannot be told of a drain, and serves each idle client once more.
            may_come = any(worker.idle_clients for worker in workers if not worker.is_current)
            if not (left or may_come) or time.monotonic() >= deadline or caller_left.wait(_LOOK_SECONDS):
                return left


def put_back(folder: Folder, groups: list[str]) -> None:
    """Returns once the router finds them healthy."""
    if not folder.path.is_dir():
        return
    drains.end(folder, groups)
    problems = unreached(folder, groups)
    if problems:
        raise Refusal(" ".join(problems.values()))


def unreached(folder: Folder, groups: list[str], seconds: int = _HEALTH_SECONDS) -> dict[str, str]:
    """Waits for them to be healthy. Returns what to say of each that is not."""
    deadline = time.monotonic() + seconds
    while True:
        servers = [server for one in master.running(folder) for server in one.servers()]
        down = {server.name: server.check for server in servers if server.name in groups and not server.is_up}
        if not down or time.monotonic() >= deadline:
            break
        time.sleep(_LOOK_SECONDS)
    applied = folder.load(APPLIED)
    return {
        route.group: f"the router cannot reach the group {route.group} at {route.address}:{route.port} "
        f"({down[route.group]}). Open that port to this host."
        for route in (applied.settings.routes if applied else [])
        if route.group in down
    }


def set_route(folder: Folder, route: Route) -> None:
    def with_route(routes: list[Route]) -> list[Route]:
        by_group = {one.group: one for one in routes}
        return list({**by_group, route.group: route}.values())

    _change_routes(folder, with_route)


def remove_route(folder: Folder, group: str) -> None:
    _change_routes(folder, lambda routes: [route for route in routes if route.group != group])


def read(folder: Folder) -> RouterStatus | None:
    """None if this host has no router."""
    applied = folder.load(APPLIED)
    if applied is None:
        return None
    workers, shared = _workers(folder), applied.settings.shared
    servers = [server for worker in workers for server in worker.servers]
    current = [server for worker in workers if worker.is_current for server in worker.servers]
    # A group is in several backends, and the worst of them counts.
    worst = {server.name: server for server in sorted(current, key=lambda server: not server.is_up)}
    groups = {
        route.group: RouteStatus(
            "draining" if not server.weight else "up" if server.is_up else "down",
            sum(one.requests for one in servers if one.name == server.name),
            server.check,
        )
        for route in applied.settings.routes
        for server in filter(None, [worst.get(route.group)])
    }
    ready = {server.backend for server in current if server.name == SMG_SERVER and server.is_up}
    smg = {split.model: "up" if split.program in ready else "down" for split in applied.settings.splits}
    return RouterStatus(bool(workers), bool(shared and shared.address in network.interfaces()), groups, smg)


def _workers(folder: Folder) -> list[master.Worker]:
    return [worker for one in master.running(folder) for worker in one.workers()]


def _change_routes(folder: Folder, change: Callable[[list[Route]], list[Route]]) -> None:
    if not master.running(folder):
        return
    with folder.lock():
        applied = folder.load(APPLIED)
        if applied:
            settings = replace(applied.settings, routes=change(applied.settings.routes))
            converge(folder, replace(applied, settings=settings))
