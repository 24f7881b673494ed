"""What an operator waits for on two hosts: an unchanged `up`, a changed flag, and a mistake."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from lab.configs import Json, stack_config
from lab.deployment import UP

from . import bare, by_hand
from .figures import Figure, at_most, margin
from .rig import QUICK_START, Rig, paced_config, rig, timed
from .traffic import Traffic, losses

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
    rounds, pairs = (1, 3) if quick else (3, 7)
    with rig(paced_config()) as cpu:
        restarts = by_hand.docker_restarts(cpu, rounds)
        cpu.up()
        figures = [
            bare.unchanged_up(cpu, "CPU", 1.74, pairs),
            *_flag_change(cpu, restarts),
            *_mistakes(cpu),
        ]
    with rig(stack_config("ascend")) as ascend:
        ascend.up()
        return [*figures, bare.unchanged_up(ascend, "2 x 8 NPUs", 1.92, pairs)]


def _flag_change(rig: Rig, restarts: list[Traffic]) -> list[Figure]:
    changes = []
    for seed in range(len(restarts)):
        rig.configure(serve={"args": {"seed": seed}})
        with rig.traffic() as traffic:
            rig.up()
        changes.append(traffic)
    name, common = "downtime of a flag change", f"{by_hand.AGAINST}; {QUICK_START}"
    medians = f"median of {len(changes)}; {common}"
    ours, theirs = (median(one.outage_after_drain for one in runs) for runs in (changes, restarts))
    whole, baseline = (round(median(one.outage for one in runs), 2) for runs in (changes, restarts))
    refusing = "the longest gap between answers to new requests, which are refused while streams finish"
    return [
        margin(name, ours, theirs, 3, f"from the last whole answer or stream to the next answer; {medians}"),
        Figure(f"{name}, with its drain", whole, baseline, "none", None, "s", f"{refusing}; {medians}"),
        *losses("a flag change", changes, restarts, common, may_cut=False),
    ]


def _mistakes(rig: Rig) -> Iterator[Figure]:
    def refused(words: str) -> None:
        done = rig.lab.run(UP)
        if done.returncode == 0 or words not in done.stdout + done.stderr:
            raise RuntimeError(f"the error did not name {words}:\n{done.stdout}")

    method = "one run; the engine is emulated, and its parser answers at once, where vLLM's takes seconds"
    with rig.traffic() as traffic:
        for name, (change, words) in _MISTAKES.items():
            with rig.configured(**change):
                seconds = timed(partial(refused, words))
            rig.up()
            yield at_most(f"bad {name} to a named error", seconds, 15, "s", method)
    sent = f"failed or cut, of {len(traffic.answers)} short requests and {len(traffic.streams)} long streams"
    yield at_most("requests lost meanwhile", traffic.failed + traffic.cut, 0, "requests", sent)
