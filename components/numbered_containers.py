"""The routers' and monitoring's containers. A changed or faulty one is made anew, with the next number."""

import re
from collections.abc import Mapping
from typing import Any, Generic, Protocol, TypeVar

import pulumi
import pulumi_docker as docker

from vllm_cluster.contract.container import CLUSTER_LABEL, DIGEST_LABEL, FOLDER_LABEL, Mount
from vllm_cluster.contract.router import PROGRAM_LABEL, SeenContainer, container_name, parts_of
from vllm_cluster.plan import Place
from vllm_cluster.plan.digest import digest

from .container import label_args, mount_args
from .state import State


class Program(Protocol):
    """A dataclass. Its fields make the container's digest, so a new one would replace the container."""

    @property
    def name(self) -> str: ...
    @property
    def image(self) -> str: ...
    def mounts(self, place: Place) -> list[Mount]: ...


P = TypeVar("P", bound=Program)


class NumberedContainer(Generic[P]):
    """Its name is settled before it is made, since the step that comes first must know it."""

    def __init__(
        self,
        label: str,
        cluster: str,
        place: Place,
        program: P,
        state: State,
        on_host: list[SeenContainer] | None,
    ) -> None:
        """`label` is the host's. `on_host` is None if the host was not asked."""
        self._label, self._cluster, self._place, self.program = label, cluster, place, program
        self._digest = digest([program, place.folder])
        self.number = _choose_number(state, label, program.name, self._digest, on_host)
        self.name = container_name(cluster, program.name, self.number)

    def make(
        self, opts: pulumi.ResourceOptions, labels: Mapping[str, str] = {}, **arguments: Any
    ) -> docker.Container:
        place, program = self._place, self.program
        own = {CLUSTER_LABEL: self._cluster, FOLDER_LABEL: place.folder, PROGRAM_LABEL: program.name}
        return docker.Container(
            f"{self._label}-{program.name}-{self.number}",
            name=self.name,
            image=program.image,
            labels=label_args({**own, **labels, DIGEST_LABEL: self._digest}),
            mounts=mount_args(program.mounts(place)),
            network_mode="host",
            restart="unless-stopped",
            opts=opts,
            **arguments,
        )


def first_fault(on_host: list[SeenContainer], wanted: list[str]) -> str | None:
    faults = {one.name: one.fault for one in on_host}
    return next(filter(None, (faults.get(name, f"the container {name} is missing") for name in wanted)), None)


def first_left_over(on_host: list[SeenContainer], wanted: list[str]) -> str | None:
    strays = [one.name for one in on_host if one.name not in wanted]
    return f"the container {min(strays)} is left over" if strays else None


def _choose_number(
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
