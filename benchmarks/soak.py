"""Seeded random faults, each of which must heal, and a saturating load, which must restart nothing."""

import json
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lab.configs import PARALLEL, emulated_config
from lab.disruptions import DISRUPTIONS

from .figures import Figure, at_most
from .rig import Rig, rig

SEED = 6
_HOSTS = ["head", "worker"]
_WATCHFUL = {"probe": 1, "hang": 5}


def measure(quick: bool) -> list[Figure]:
    faults, seconds = (6, 10) if quick else (100, 600)
    # No figure here is a time, so the two can share the machine.
    with ThreadPoolExecutor(2) as pool:
        loaded = pool.submit(under_load, seconds)
        recoveries, strays = soak(faults)
    method = f"seed {SEED}; data parallel, nnodes and Ray in turn"
    return [
        Figure(
            "recoveries from random faults", recoveries, faults, "all", recoveries == faults, "faults", method
        ),
        at_most("stray processes after them", strays, 0, "processes", method),
        at_most(
            "restarts under saturating load",
            loaded.result(),
            0,
            "restarts",
            f"64 clients, 8 slots, {seconds} s",
        ),
    ]


def soak(faults: int) -> tuple[int, int]:
    chance, recoveries, strays = random.Random(SEED), 0, 0
    with rig(emulated_config(start_seconds=0.5)) as cluster:
        for index, parallel in enumerate(PARALLEL.values()):
            cluster.configure(serve={"parallel": parallel, "timeouts": _WATCHFUL, "env": {"LAB_ORPHAN": 1}})
            cluster.up()
            expected = _processes(cluster)
            for _ in range(index, faults, len(PARALLEL)):
                recoveries += _heals(cluster, chance.choice([*DISRUPTIONS.values()]), chance.choice(_HOSTS))
            strays += abs(_processes(cluster) - expected)
    return recoveries, strays


def under_load(seconds: int) -> int:
    with rig(emulated_config()) as cluster:
        # Requests queue for longer than the hang limit, and so do the probes behind them.
        cluster.configure(
            serve={"args": {"max-num-seqs": 4}, "timeouts": _WATCHFUL, "env": {"LAB_TOKEN_SECONDS": 0.05}}
        )
        cluster.up()
        done = cluster.lab.run(cluster.client("load", 64, seconds, 20), check=True, timeout=seconds + 300)
        # The last of the first 64 requests, of 1 s each on 8 slots, takes at least 8 s on any machine.
        if json.loads(done.stdout)["longest"] < _WATCHFUL["hang"]:
            raise RuntimeError("the load did not saturate the engine")
        return int(cluster.group()["restarts"])


def _heals(rig: Rig, fault: Callable[[Rig, str], None], host: str) -> bool:
    starts = len(rig.starts())
    fault(rig, host)
    try:
        rig.await_serving(starts + 1)
    except TimeoutError:
        return False
    return rig.every_rank_answers()


def _processes(rig: Rig) -> int:
    """All that the containers hold, zombies too."""
    top = ["sh", "-c", 'for id in $(docker ps -q); do docker top "$id" -eo pid; done']
    return sum(len(rig.lab.on(host, top).stdout.splitlines()) for host in _HOSTS)
