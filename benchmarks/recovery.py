"""How soon a fault is noticed and healed, and what the supervisor costs while nothing happens."""

import os
import time
from collections.abc import Callable
from statistics import median

from . import by_hand
from .figures import Figure, at_most, margin
from .rig import Rig, emulated_config, rig, timed, wait_for


def measure(quick: bool) -> list[Figure]:
    rounds = 1 if quick else 5
    with rig(emulated_config()) as cluster:
        own_start = by_hand.restart_seconds(cluster, rounds)
        cluster.up()
        kills = [_heal(cluster, lambda: cluster.kill_engine("worker")) for _ in range(rounds)]
        cuts = [_heal(cluster, lambda: cluster.lab.crash("worker"), boot=True) for _ in range(min(rounds, 3))]
        memory, processor = _idle_cost(cluster, 15 if quick else 60)
    against = "against `docker restart` of plain containers"
    return [
        at_most(
            "a killed engine is noticed", median(kill[0] for kill in kills), 2, "s", f"median of {len(kills)}"
        ),
        at_most("a power cut is noticed", median(cut[0] for cut in cuts), 15, "s", f"median of {len(cuts)}"),
        margin(
            "serving again after a kill", median(map(sum, kills)), own_start, 5, f"from the kill, {against}"
        ),
        margin(
            "serving again after a power cut",
            median(cut[1] for cut in cuts),
            own_start,
            5,
            f"from boot, {against}",
        ),
        at_most(
            "the supervisor's memory", memory, 30, "MiB", "resident size on the head, after those faults"
        ),
        at_most(
            "the supervisor's processor time", processor, 1, "% of a core", "on the head, idle but for probes"
        ),
    ]


def _heal(rig: Rig, fault: Callable[[], None], boot: bool = False) -> tuple[float, float]:
    """Seconds until the head counts a restart, and from then, or from the boot, until it serves."""
    restarts = rig.group()["restarts"]

    def noticed() -> None:
        fault()
        wait_for(lambda: rig.group().get("restarts") == restarts + 1)

    noticing = timed(noticed)
    if boot:
        rig.lab.boot("worker")
    healing = timed(lambda: wait_for(lambda: rig.group().get("phase") == "serving"))
    if not rig.ask():
        raise RuntimeError("the group says that it serves, and does not")
    return noticing, healing


def _idle_cost(rig: Rig, seconds: int) -> tuple[float, float]:
    [pid] = rig.pids("head", ".pyz supervise")

    def read() -> tuple[int, int]:
        fields = rig.lab.on("head", ["cat", f"/proc/{pid}/stat"]).stdout.rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12]), int(fields[21])

    before, _ = read()
    time.sleep(seconds)
    after, pages = read()
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 100 * (after - before) / os.sysconf(
        "SC_CLK_TCK"
    ) / seconds
