"""How soon a fault is noticed and healed, and what the supervisor costs while nothing happens."""

import os
import time
from collections.abc import Callable
from statistics import median

from lab.configs import emulated_config
from lab.deployment import eventually
from vllm_cluster.plan.metrics import target_of

from . import by_hand
from .figures import Figure, at_most, margin
from .rig import Rig, rig

_SCRAPE_SECONDS = 5
_IDLE = (
    f"on the head, idle but for probes and a scrape every {_SCRAPE_SECONDS} s; with the tools that it runs"
)


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 5
    with rig(emulated_config()) as cluster:
        docker_restart = by_hand.docker_restart_seconds(cluster, rounds)
        cluster.up()
        kills = [_kill(cluster) for _ in range(rounds)]
        cuts = [_power_cut(cluster) for _ in range(min(rounds, 3))]
        memory, processor = _idle_cost(cluster, 15 if quick else 60)
    against = "against `docker restart` of plain containers"
    return [
        at_most(
            "a killed engine is noticed", median(kill[0] for kill in kills), 2, "s", f"median of {len(kills)}"
        ),
        at_most("a power cut is noticed", median(cut[0] for cut in cuts), 15, "s", f"median of {len(cuts)}"),
        margin(
            "downtime after a kill",
            median(kill[1] for kill in kills),
            docker_restart,
            5,
            f"the longest gap between a client's answers, {against}",
        ),
        margin(
            "serving again after a power cut, from Docker's start",
            median(cut[1] for cut in cuts),
            docker_restart,
            5,
            f"from when the booted host's Docker is up until a client is answered again, {against}",
        ),
        at_most(
            "the supervisor's memory", memory, 30, "MiB", "resident size on the head, after those faults"
        ),
        at_most("the supervisor's processor time", processor, 1, "% of a core", _IDLE),
    ]


def _kill(rig: Rig) -> tuple[float, float]:
    """Seconds until it is noticed, and without an answer."""
    with rig.traffic() as traffic:
        noticing = _until_noticed(rig, rig.kill_engine)
        _await_healing(rig)
    return noticing, traffic.outage


def _power_cut(rig: Rig) -> tuple[float, float]:
    """Seconds until it is noticed, and from the end of the boot, when Docker is up, until answers resume."""
    with rig.traffic() as traffic:
        noticing = _until_noticed(rig, rig.lab.crash)
        rig.lab.boot("worker")
        docker_is_up = time.monotonic()
        _await_healing(rig)
    return noticing, traffic.resumed - docker_is_up


def _until_noticed(rig: Rig, fault: Callable[[str], None]) -> float:
    restarts, began = rig.group()["restarts"], time.monotonic()
    fault("worker")
    eventually(lambda: rig.group().get("restarts") == restarts + 1, every=0.05)
    return time.monotonic() - began


def _await_healing(rig: Rig) -> None:
    eventually(lambda: rig.phase() == "serving")
    if not rig.every_rank_answers():
        raise RuntimeError("the group says that it serves, and does not")


def _idle_cost(rig: Rig, seconds: int) -> tuple[float, float]:
    [pid] = rig.pids("head", ".pyz supervise")

    def read() -> tuple[int, int]:
        fields = rig.lab.on("head", ["cat", f"/proc/{pid}/stat"]).stdout.rpartition(")")[2].split()
        return sum(map(int, fields[11:15])), int(fields[21])

    before, _ = read()
    url = f"http://{target_of(rig.plan, rig.plan.head)}/metrics"
    for _ in range(seconds // _SCRAPE_SECONDS):
        rig.lab.run(["curl", "-sf", url], check=True)
        time.sleep(_SCRAPE_SECONDS)
    after, pages = read()
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 100 * (after - before) / os.sysconf(
        "SC_CLK_TCK"
    ) / seconds
