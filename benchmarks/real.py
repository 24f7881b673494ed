"""Real vLLM under Ray, pipeline 2: `pulumi up` against a runbook's script and against plain containers."""

import json
import subprocess
from collections.abc import Callable
from statistics import median

from vllm_cluster.agent.patches import merge_patch

from . import by_hand
from .figures import Figure, margin
from .rig import UP, Json, Rig, rig, shipped_config

# On CPU a pipeline needs the warm-up run that `enforce-eager` skips.
_PIPELINE = {
    "parallel": {"data": None, "pipeline": 2, "backend": "ray"},
    "args": {
        "enforce-eager": None,
        "api-server-count": None,
        "max-num-batched-tokens": 128,
        "compilation-config": {"mode": 2, "backend": "eager"},
    },
}
_RUNBOOK_PAUSE = "sleep 30; ray status"
_LOAD_SECONDS = 10


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 2
    runs = [
        (
            _run(_up),
            _run(by_hand.launch),
            _run(lambda rig: by_hand.launch(rig, _RUNBOOK_PAUSE), with_load=False),
        )
        for _ in range(rounds)
    ]
    ours, plain, script = zip(*runs, strict=True)
    first = median(run["first"] for run in ours)
    method = f"new hosts each time, the ways in turn; median of {rounds}"
    return [
        margin("first token, against the runbook", first, median(run["first"] for run in script), 0, method),
        margin(
            "first token, against plain containers", first, median(run["first"] for run in plain), 15, method
        ),
        _within_noise("latency of 16 tokens, one client", "latency", "s", ours, plain),
        _within_noise("throughput, four clients", "rate", "tokens/s", ours, plain),
    ]


def _run(launch: Callable[[Rig], float], with_load: bool = True) -> Json:
    with rig(merge_patch(shipped_config("lab"), {"serve": _PIPELINE}), engine="real") as cluster:
        figures = {"first": launch(cluster)}
        for clients, key in ((1, "latency"), (4, "rate")) if with_load else ():
            done = cluster.lab.run(cluster.client("load", clients, _LOAD_SECONDS, 16), check=True)
            figures[key] = json.loads(done.stdout)[key]
        return figures


def _up(rig: Rig) -> float:
    running = rig.lab.popen(UP, stdout=subprocess.DEVNULL)
    seconds = rig.until_answer()
    if running.wait():
        raise RuntimeError("`pulumi up` failed")
    return seconds


def _within_noise(name: str, key: str, unit: str, ours: tuple[Json, ...], plain: tuple[Json, ...]) -> Figure:
    own, other = ([run[key] for run in runs] for runs in (ours, plain))
    noise = max(max(own) - min(own), max(other) - min(other))
    met = abs(median(own) - median(other)) <= noise if len(own) > 1 else None
    method = f"{_LOAD_SECONDS} s after each start; runs of one way differ by up to {noise:.2f} {unit}"
    return Figure(name, round(median(own), 2), round(median(other), 2), "within noise", met, unit, method)
