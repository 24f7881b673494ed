"""Real vLLM under Ray, pipeline 2: `pulumi up` against plain containers."""

import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from statistics import median

from lab.configs import Json, real_pipeline_config
from lab.deployment import UP

from . import by_hand
from .figures import Figure, margin
from .rig import Rig, rig

_LOAD_SECONDS = 6
_TOLERANCE = 0.05


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 3
    # A machine's first start of vLLM reads it from the disk, and whichever way came first would pay.
    with _new_hosts() as cluster:
        warm_up = by_hand.launch(cluster)
    ours: list[Json] = []
    plain: list[Json] = []
    ways: list[tuple[list[Json], Callable[[Rig], float]]] = [(ours, _up), (plain, by_hand.launch)]
    for _ in range(rounds):
        for runs, launch in ways:
            runs.append(_run(launch))
        ways.reverse()
    own, other = ([round(run["first"], 1) for run in runs] for runs in (ours, plain))
    method = (
        f"new hosts each time, in rotating order; median of {rounds}; ours {own}, plain {other} s; "
        f"an earlier start of plain containers, {warm_up:.1f} s, is not counted"
    )
    return [
        margin("first token, against plain containers", median(own), median(other), 8, method),
        _no_worse("latency of 16 tokens, one client", "latency", "s", ours, plain),
        _no_worse("throughput, four clients", "rate", "tokens/s", ours, plain),
    ]


def _new_hosts() -> AbstractContextManager[Rig]:
    return rig(real_pipeline_config("ray"), engine="real")


def _run(launch: Callable[[Rig], float]) -> Json:
    with _new_hosts() as cluster:
        figures = {"first": launch(cluster)}
        for clients, key in ((1, "latency"), (4, "rate")):
            done = cluster.lab.run(cluster.client("load", clients, _LOAD_SECONDS, 16), check=True)
            figures[key] = json.loads(done.stdout)[key]
        return figures


def _up(rig: Rig) -> float:
    running = rig.lab.popen(UP, stdout=subprocess.DEVNULL)
    seconds = rig.until_answer()
    if running.wait():
        raise RuntimeError("`pulumi up` failed")
    return seconds


def _no_worse(name: str, key: str, unit: str, ours: list[Json], plain: list[Json]) -> Figure:
    own, other = ([run[key] for run in runs] for runs in (ours, plain))
    excess = median(own) / median(other) - 1
    worse_by = excess if key == "latency" else -excess
    spread = f"ours {min(own):.2f} to {max(own):.2f}, plain {min(other):.2f} to {max(other):.2f} {unit}"
    print(f"{name}: {spread}", file=sys.stderr)
    return Figure(
        name,
        round(median(own), 2),
        round(median(other), 2),
        f"at most {_TOLERANCE:.0%} worse",
        worse_by <= _TOLERANCE if len(own) > 1 else None,
        unit,
        f"{_LOAD_SECONDS} s after each start; median of {len(own)}; {spread}",
    )
