"""The routers' and monitoring's containers. A changed or faulty one is made anew, with the next number."""

import re

from vllm_cluster.contract.container import DIGEST_LABEL
from vllm_cluster.contract.router import SeenContainer, parts_of

from .state import State


def first_fault(on_host: list[SeenContainer], wanted: list[str]) -> str | None:
    faults = {one.name: one.fault for one in on_host}
    return next(filter(None, (faults.get(name, f"the container {name} is missing") for name in wanted)), None)


def first_left_over(on_host: list[SeenContainer], wanted: list[str]) -> str | None:
    strays = [one.name for one in on_host if one.name not in wanted]
    return f"the container {min(strays)} is left over" if strays else None


def choose_number(
    state: State, label: str, program: str, digest: str, on_host: list[SeenContainer] | None
) -> int:
    """That of a sound container in the state, or else one that neither the state nor the host has."""
    pattern = re.compile(rf"{re.escape(label)}-{program}-(\d+)")
    in_state = {
        int(found[1]): outputs
        for name, outputs in state.by_name.items()
        if (found := pattern.fullmatch(name))
    }
    sound = [(one.id, one.name) for one in on_host or [] if not one.fault]
    fitting = [
        number
        for number, outputs in in_state.items()
        if {"label": DIGEST_LABEL, "value": digest} in outputs.get("labels", [])
        and (on_host is None or (outputs.get("id"), outputs.get("name")) in sound)
    ]
    named = [parts_of(one.name) for one in on_host or []]
    taken = [*in_state, *(number for other, number in named if other == program)]
    return max(fitting, default=max(taken, default=0) + 1)
