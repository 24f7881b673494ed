"""What an operator waits for on two hosts: an unchanged `up`, a changed flag, and a mistake."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from lab.configs import Json, emulated_config, stack_config
from lab.deployment import UP

from . import bare, by_hand
from .figures import Figure, at_most, margin
from .rig import Rig, rig, timed

# Each: the change, and what its error must name.
_MISTAKES: dict[str, tuple[Json, str]] = {
    "flag": ({"serve": {"args": {"max-modle-len": 512}}}, "--max-model-len"),
    "host": (
        {"hosts": [{"name": "head", "address": "192.0.2.11"}, {"name": "worker", "address": "192.0.2.99"}]},
        "SSH",
    ),
    "model": ({"model": {"path": "/models/absent"}}, "/models/absent"),
}


def measure(quick: bool) -> list[Figure]:
    rounds = 2 if quick else 5
    with rig(emulated_config()) as cpu:
        docker_restart = by_hand.docker_restart_seconds(cpu, rounds)
        cpu.up()
        figures = [
            bare.unchanged_up(cpu, "CPU", 1.74, 3 * rounds),
            _flag_change(cpu, docker_restart, rounds),
            *_mistakes(cpu, rounds),
        ]
    with rig(stack_config("ascend")) as ascend:
        ascend.up()
        return [*figures, bare.unchanged_up(ascend, "2 x 8 NPUs", 1.92, 3 * rounds)]


def _flag_change(rig: Rig, docker_restart: float, rounds: int) -> Figure:
    outages = []
    for seed in range(rounds):
        rig.configure(serve={"args": {"seed": seed}})
        with rig.traffic() as traffic:
            rig.up()
        outages.append(traffic.outage)
    method = (
        f"the longest gap between answers, against `docker restart` of plain containers; median of {rounds}"
    )
    return margin("downtime of a flag change", median(outages), docker_restart, 3, method)


def _mistakes(rig: Rig, rounds: int) -> Iterator[Figure]:
    def refused(words: str) -> None:
        done = rig.lab.run(UP)
        if done.returncode == 0 or words not in done.stdout + done.stderr:
            raise RuntimeError(f"the error did not name {words}:\n{done.stdout}")

    with rig.traffic() as traffic:
        for name, (change, words) in _MISTAKES.items():
            seconds = []
            for _ in range(min(rounds, 3)):
                with rig.configured(**change):
                    seconds.append(timed(partial(refused, words)))
                rig.up()
            yield at_most(
                f"bad {name} to a named error", median(seconds), 15, "s", f"median of {len(seconds)}"
            )
    yield at_most("requests lost meanwhile", traffic.lost, 0, "requests", f"of {len(traffic.answers)}")
