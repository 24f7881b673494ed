"""Seeded random faults, each of which must heal, and a saturating load, which must restart nothing."""

import json
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .figures import Figure, at_most
from .rig import Json, Rig, emulated_config, rig, wait_for

SEED = 6
_HOSTS = ["head", "worker"]
_MODES: list[Json] = [
    {"data": 2},
    {"data": None, "pipeline": 2},
    {"data": None, "pipeline": 2, "backend": "ray"},
]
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
    with rig(emulated_config()) as cluster:
        for index, parallel in enumerate(_MODES):
            env = {"LAB_ORPHAN": 1, "LAB_START_SECONDS": 0.5}
            cluster.configure(serve={"parallel": parallel, "timeouts": _WATCHFUL, "env": env})
            cluster.up()
            expected = _processes(cluster)
            for _ in range(index, faults, len(_MODES)):
                recoveries += _heals(cluster, chance.choice(_FAULTS), chance.choice(_HOSTS))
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
        if json.loads(done.stdout)["latency"] < _WATCHFUL["hang"]:
            raise RuntimeError("the load did not saturate the engine")
        return int(cluster.group()["restarts"])


def _heals(rig: Rig, fault: Callable[[Rig, str], None], host: str) -> bool:
    starts = _starts(rig)
    fault(rig, host)
    try:
        wait_for(lambda: _starts(rig) > starts and rig.group().get("phase") == "serving", 120, every=0.2)
    except TimeoutError:
        return False
    return rig.ask()


def _starts(rig: Rig) -> int:
    return rig.lab.path("head", "/etc/lab/engine-starts.jsonl").read_text().count("\n")


def _processes(rig: Rig) -> int:
    """All that the containers hold, zombies too."""
    top = ["sh", "-c", 'for id in $(docker ps -q); do docker top "$id" -eo pid; done']
    return sum(len(rig.lab.on(host, top).stdout.splitlines()) for host in _HOSTS)


def _reboot(rig: Rig, *hosts: str) -> None:
    for host in hosts:
        rig.lab.crash(host)
    for host in hosts:
        rig.lab.boot(host)


def _partition(rig: Rig, host: str) -> None:
    rig.lab.fault(host, "partition")
    wait_for(lambda: rig.group().get("phase") != "serving", every=0.2)
    rig.lab.mend(host, "partition")


def _kill_container(rig: Rig, host: str) -> None:
    rig.lab.on(host, ["kill", "-9", *rig.pids(host, ".pyz supervise")])


_FAULTS: list[Callable[[Rig, str], None]] = [
    Rig.kill_engine,
    _kill_container,
    lambda rig, host: rig.lab.fault(host, "docker-restart"),
    lambda rig, host: rig.lab.fault(host, "engine-hang"),
    _reboot,
    lambda rig, host: _reboot(rig, host, *(other for other in _HOSTS if other != host)),
    _partition,
]
