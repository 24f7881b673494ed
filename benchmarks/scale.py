"""How time and connections grow with the number of hosts."""

import json
from collections import Counter
from pathlib import Path
from statistics import median

from lab.configs import emulated_config

from . import bare
from .figures import Figure, ratio
from .rig import QUICK_START, Rig, rig, timed

_PREVIEW = ["pulumi", "preview", "--non-interactive"]
_PLACEHOLDERS = {"VLLM_CLUSTER_ALLOW_DOC_ADDRESSES": ""}


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 3
    few, many = (
        [median(column) for column in zip(*(_run(count) for _ in range(rounds)), strict=True)]
        for count in (2, 16)
    )
    method = f"against 2 hosts; all hosts share this machine's cores; median of {rounds}"
    linear = "no more for each host than with 2"
    return [
        ratio("first up, 16 hosts", many[0], few[0], 3, f"{method}; {QUICK_START}, which is in both times"),
        ratio("unchanged up, 16 hosts", many[1], few[1], 4, method),
        Figure(
            "SSH logins of a first up, 16 hosts",
            many[2],
            few[2],
            linear,
            many[2] <= 8 * few[2],
            "logins",
            method,
        ),
        Figure(
            "SSH logins of an unchanged up", many[3], few[3], linear, many[3] <= 8 * few[3], "logins", method
        ),
        _offline_preview(min(rounds, 2)),
    ]


def _run(count: int) -> tuple[float, float, int, int]:
    with rig(emulated_config(count)) as cluster:
        before = _logins(cluster)
        first, after_first = timed(cluster.up), _logins(cluster)
        unchanged = timed(cluster.up)
        return first, unchanged, after_first - before, _logins(cluster) - after_first


def _logins(rig: Rig) -> int:
    logs = rig.lab.directory.glob("hosts/*/console.log")
    return sum(log.read_text(errors="replace").count("Accepted publickey") for log in logs)


def _offline_preview(rounds: int) -> Figure:
    with rig(emulated_config(1)) as cluster:
        cluster.configure(**emulated_config(64))
        lab = cluster.lab
        steps = json.loads(lab.run([*_PREVIEW, "--json"], env=_PLACEHOLDERS, check=True).stdout)["steps"]
        counts = Counter(step["newState"]["type"] for step in steps)
        counts["pulumi:providers:docker"] = 64
        other = bare.project(cluster, bare.same_size(counts))

        def preview(folder: Path) -> float:
            return timed(lambda: lab.run(_PREVIEW, env=_PLACEHOLDERS, cwd=folder, check=True))

        pairs = [(preview(lab.project), preview(other)) for _ in range(rounds)]
    ours, baseline = map(median, zip(*pairs, strict=True))
    method = f"against a bare program with the same {counts.total()} resources; median of {rounds}"
    return ratio("offline preview, 64 hosts", ours, baseline, 1.25, method)
