"""How a new stack spreads its model over the hosts: as many replicas as fit."""

from collections.abc import Iterator
from contextlib import suppress

from ..contract.launch import Flags
from ..contract.preflight import ModelConfig, ModelFolder
from ..fit.division import division_findings
from ..fit.memory import estimate
from ..fit.shape import ShapeError
from ..spec.groups import DEFAULT_GROUP
from ..spec.limits import MAX_GROUPS
from ..spec.values import Document

Sizes = dict[str, int]
"""The keys of `serve.parallel`."""


def layout_for(
    hosts: list[str], cards: int, device_mib: int, model: ModelFolder | None
) -> tuple[list[str], Document]:
    """The lines of a comment, and the stack's keys that say what runs where."""
    if model and model.config and model.weight_bytes and device_mib:
        with suppress(ShapeError):
            return _fitted(hosts, cards, device_mib * 2**20, model.config, model.weight_bytes)
    note = (
        "One data-parallel rank on each host. For a model that needs all hosts, change `data` to `pipeline`."
    )
    return [note], _serve({"tensor": cards, "data": len(hosts)})


def _fitted(
    hosts: list[str], cards: int, device_bytes: int, config: ModelConfig, weight_bytes: int
) -> tuple[list[str], Document]:
    def sizes_on(count: int) -> Sizes | None:
        for sizes in _dividing(config, count, cards):
            if estimate(config, _flags(sizes), device_bytes, weight_bytes).roomy:
                return sizes
        return None

    for count in range(min(len(hosts), MAX_GROUPS), 1, -1):
        replicas = _split(hosts, count)
        by_length = {length: sizes_on(length) for length in set(map(len, replicas))}
        if None not in by_length.values():
            return _replicated(replicas, [by_length[len(replica)] or {} for replica in replicas])
    if sizes := sizes_on(len(hosts)):
        note = ["One engine on all hosts, since they have no room for two copies of the model."]
        return note if len(hosts) > 1 else [], _serve(sizes)
    spread = (sizes for sizes in _dividing(config, len(hosts), cards) if "data" not in sizes)
    note = [
        "The model may not fit these hosts with its whole context.",
        "Set max-model-len in serve.args, or add hosts. `pulumi up` says what fits.",
    ]
    return note, _serve(next(spread, {"tensor": cards, "pipeline": len(hosts)}))


def _dividing(config: ModelConfig, hosts: int, cards: int) -> Iterator[Sizes]:
    """The ways to use all their cards that suit the model's shape, the best first."""
    for tensor in (size for size in range(cards, 0, -1) if cards % size == 0):
        rest = hosts * cards // tensor
        for kind in ("data", "pipeline") if hosts == 1 else ("pipeline",):
            sizes = {"tensor": tensor} | ({kind: rest} if rest > 1 else {})
            if not any(found.level == "error" for found in division_findings(config, _flags(sizes))):
                yield sizes


def _split(hosts: list[str], count: int) -> list[list[str]]:
    """As evenly as they go. The first is among the smallest."""
    return [hosts[len(hosts) * index // count : len(hosts) * (index + 1) // count] for index in range(count)]


def _replicated(replicas: list[list[str]], sizes: list[Sizes]) -> tuple[list[str], Document]:
    groups: Document = {}
    for index, (hosts, own) in enumerate(zip(replicas, sizes, strict=True)):
        differing = {key: own.get(key, 1) for key in sizes[0] | own if own.get(key) != sizes[0].get(key)}
        name = f"replica{index + 1}" if index else DEFAULT_GROUP
        groups[name] = {"hosts": hosts} | (_serve(differing) if differing else {})
    note = [
        f"{len(replicas)} replicas, which fail and are updated apart, behind two routers.",
        "For one URL that outlives a router's host, set router.address to a spare address.",
    ]
    router = {"hosts": [replica[0] for replica in replicas[:2]]}
    return note, _serve(sizes[0]) | {"groups": groups, "router": router}


def _serve(sizes: Sizes) -> Document:
    return {"serve": {"parallel": sizes}}


def _flags(sizes: Sizes) -> Flags:
    return {f"{kind}-parallel-size": size for kind, size in sizes.items()}
