"""Four replicas with a router and monitoring: an unchanged `up`, a rolling update, and a lost replica."""

import time
from collections.abc import Callable
from datetime import datetime
from statistics import median
from typing import NamedTuple

from lab.configs import hosts, replicas_config
from lab.deployment import eventually
from vllm_cluster.contract.files import LOGS
from vllm_cluster.plan import Plan

from . import bare
from .figures import Figure, at_most
from .haproxy import POLL_SECONDS, HAProxy
from .rig import PACE, QUICK_START, Rig, rig, timed
from .traffic import STREAMS, Traffic

_GROUPS = 4
_CLIENTS = 6
_FRONT = hosts(_GROUPS + 1)[-1]["name"]
_CONFIG = replicas_config(
    _GROUPS,
    hosts=hosts(_GROUPS + 1),
    serve={"env": PACE},
    router={"hosts": [_FRONT]},
    monitoring={"host": _FRONT},
)
_READY = "Application startup complete"


class Update(NamedTuple):
    """The seconds are sums over the groups."""

    whole: float
    drains: float
    starts: float
    out: float
    traffic: Traffic


def measure(quick: bool) -> list[Figure]:
    with rig(_CONFIG) as cluster:
        cluster.up()
        router = HAProxy(cluster)
        unchanged = bare.unchanged_up(cluster, "4 groups, a router and monitoring", 3, 2 if quick else 5)
        updates = [_update(cluster, router, seed) for seed in range(1 if quick else 2)]
        return [
            unchanged,
            *_of_updates(updates, unchanged.value or 0),
            *_lost_replicas(cluster, router, quick),
        ]


def _update(cluster: Rig, router: HAProxy, seed: int) -> Update:
    groups = cluster.stack_plan.groups
    before = [len(cluster.starts(group.head.name)) for group in groups]
    cluster.configure(serve={"args": {"seed": seed}})
    with cluster.streams(_CLIENTS) as outcomes, router.absences() as seen:
        whole = timed(cluster.up)
    if [len(cluster.starts(group.head.name)) - 1 for group in groups] != before or len(seen.out) != _GROUPS:
        raise RuntimeError("the update did not take each group out of the router and start it once")
    starts = sum(_last_start(cluster, group) for group in groups)
    return Update(
        whole, sum(seen.draining.values()), starts, sum(seen.out.values()), Traffic(streams=outcomes)
    )


def _last_start(cluster: Rig, group: Plan) -> float:
    """From the engine's own note that it runs, to the time in its log of its word that it listens."""
    head = group.head.name
    log = cluster.file(head, f"{LOGS}/engine.log").read_text()
    line = [line for line in log.splitlines() if _READY in line][-1]
    ready = datetime.fromisoformat(f"{line[:26]}+00:00").timestamp()
    return ready - float(cluster.starts(head)[-1]["time"])


def _of_updates(updates: list[Update], unchanged: float) -> list[Figure]:
    whole = median(one.whole for one in updates)
    needed = median(one.drains + one.starts for one in updates)
    extra = median(one.whole - one.drains - one.starts for one in updates)
    out = median(one.out - one.drains - one.starts for one in updates)
    seen = Traffic(streams=[stream for one in updates for stream in one.traffic.streams])
    each = "; ".join(
        f"{one.whole:.1f} s with drains of {one.drains:.1f} and starts of {one.starts:.1f}" for one in updates
    )
    method = (
        f"a changed flag under {_CLIENTS} clients; {STREAMS}; a drain is the time for which HAProxy shows a "
        "group with weight 0 and requests; a start runs from the engine's own record to its log line that it "
        f"listens; {QUICK_START}; median of {len(updates)}: {each}"
    )
    requests = f"of {len(seen.streams)} in {len(updates)} updates, with no retry by the client; {STREAMS}"

    def untargeted(name: str, value: float, baseline: float | None, how: str) -> Figure:
        return Figure(name, round(value, 2), baseline, "none", None, "s", f"{how}; {method}")

    return [
        at_most(
            "rolling update, for each group above its drain and start",
            extra / _GROUPS,
            3,
            "s",
            f"the whole `up`, less the drains and starts, over {_GROUPS}: the fixed cost of an `up` stays "
            f"in, shared among the groups; {method}",
        ),
        untargeted(
            "the same, without the fixed cost",
            (extra - unchanged) / _GROUPS,
            None,
            f"an unchanged `up`, {unchanged:g} s, is taken off first",
        ),
        untargeted(
            "the same, only while the group is out of the router", out / _GROUPS, None, "by HAProxy's weights"
        ),
        untargeted("rolling update, the whole up", whole, round(needed, 2), "against its drains and starts"),
        at_most("rolling update: failed requests", seen.failed, 0, "requests", requests),
        at_most("rolling update: cut streams", seen.cut, 0, "requests", requests),
    ]


def _lost_replicas(cluster: Rig, router: HAProxy, quick: bool) -> list[Figure]:
    def until_down(group: Plan, fault: Callable[[str], None], phase: float) -> float:
        eventually(lambda: router.status(group.group) == "UP", every=POLL_SECONDS)
        # HAProxy checks once a second. Faults in step with it could all fall at a lucky moment.
        time.sleep((phase - time.monotonic()) % 1)
        began = time.monotonic()
        fault(group.head.name)
        eventually(lambda: router.status(group.group).startswith("DOWN"), 60, POLL_SECONDS)
        return time.monotonic() - began

    def worst(name: str, fault: Callable[[str], None], groups: list[Plan], limit: float) -> Figure:
        seconds = [until_down(group, fault, index / len(groups)) for index, group in enumerate(groups)]
        method = (
            "until HAProxy's statistics say DOWN, with no client whose failed request could tell it sooner; "
            f"the worst of {', '.join(f'{one:.2f}' for one in seconds)}"
        )
        return at_most(f"a replica leaves the router after {name}", max(seconds), limit, "s", method)

    groups = list(cluster.stack_plan.groups[: 2 if quick else _GROUPS])
    return [
        worst("a kill of its engine", cluster.kill_engine, groups if quick else groups * 2, 2),
        worst("a power cut", cluster.lab.crash, groups, 5),
    ]
