"""How soon a fault is noticed and healed, and what the supervisor costs while nothing happens."""

import os
import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from lab.deployment import eventually
from vllm_cluster.plan.metrics import target_of

from . import by_hand
from .figures import Figure, at_most, margin
from .rig import QUICK_START, Rig, paced_config, rig
from .traffic import Traffic, losses

_SCRAPE_SECONDS = 5
_IDLE = (
    f"on the head, idle but for probes and a scrape every {_SCRAPE_SECONDS} s; with the tools that it runs"
)


class Fault(NamedTuple):
    noticing: float
    healing: float
    traffic: Traffic


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 3
    with rig(paced_config()) as cluster:
        restarts = by_hand.docker_restarts(cluster, rounds)
        cluster.up()
        kills = [_kill(cluster) for _ in range(rounds)]
        cuts = [_power_cut(cluster) for _ in range(min(rounds, 2))]
        memory, processor = _idle_cost(cluster, 15 if quick else 20)
    restart = median(one.outage for one in restarts)
    against = f"{by_hand.AGAINST}; {QUICK_START}"
    of_kills, of_cuts = f"median of {len(kills)}", f"median of {len(cuts)}"
    return [
        at_most("a killed engine is noticed", median(one.noticing for one in kills), 2, "s", of_kills),
        at_most("a power cut is noticed", median(one.noticing for one in cuts), 15, "s", of_cuts),
        margin(
            "downtime after a kill",
            median(one.healing for one in kills),
            restart,
            5,
            f"the longest gap between a client's answers; {of_kills}; {against}",
        ),
        *losses("a kill", [one.traffic for one in kills], restarts, against),
        margin(
            "serving again after a power cut, from Docker's start",
            median(one.healing for one in cuts),
            restart,
            5,
            f"from when the booted host's Docker is up until a client is answered; {of_cuts}; {against}",
        ),
        *losses("a power cut", [one.traffic for one in cuts], restarts, f"from the cut on; {against}"),
        at_most(
            "the supervisor's memory", memory, 30, "MiB", "resident size on the head, after those faults"
        ),
        at_most("the supervisor's processor time", processor, 1, "% of a core", _IDLE),
    ]


def _kill(rig: Rig) -> Fault:
    with rig.traffic() as traffic:
        noticing = _until_noticed(rig, rig.kill_engine)
        _await_healing(rig)
    return Fault(noticing, traffic.outage, traffic)


def _power_cut(rig: Rig) -> Fault:
    """Healing counts from the end of the boot, when Docker is up."""
    with rig.traffic() as traffic:
        noticing = _until_noticed(rig, rig.lab.crash)
        rig.lab.boot("worker")
        docker_is_up = time.monotonic()
        _await_healing(rig)
    return Fault(noticing, traffic.resumed - docker_is_up, traffic)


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
