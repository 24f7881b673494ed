"""A node's container. Its main process is the supervisor, so a changed flag does not touch it.

A changed container is a new resource, with the next number in its name. Pulumi deletes the old one only at
the end of an `up` that succeeds, so it is there to go back to. A replacement would delete it first.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi
import pulumi_docker as docker

from vllm_cluster.agent.host.docker import cdi_name
from vllm_cluster.agent.service.containers import STOP_SECONDS
from vllm_cluster.contract.container import DIGEST_LABEL, Mount
from vllm_cluster.contract.container import Container as PlannedContainer
from vllm_cluster.plan.types import Node, Plan
from vllm_cluster.platforms import platform_for

from .base import Component, Resources
from .host import Host
from .observation import Observation
from .state import State


class Container(Component):
    def __init__(
        self, host: Host[Node], plan: Plan, seen: Observation, parent: pulumi.Resource, after: Resources
    ) -> None:
        super().__init__("vllm-cluster:index:Container", host.label, parent, after)
        options = pulumi.ResourceOptions(
            provider=host.docker,
            delete_before_replace=True,
            # A container that was made but did not start would otherwise be "updated" and left so.
            replace_on_changes=["#initerror"],
            # Docker adds its default ulimits to ours, and a running container may predate a correction.
            # The user's own change of any of these also changes a label.
            # One that was set aside has another name, and a release's may have an upload.
            ignore_changes=["ulimits", *platform_for(plan.spec).corrected_options, "uploads", "name"],
        )
        number = kept_number(host, seen) or max(in_state(seen.state, host.label), default=0) + 1
        name = f"{host.label}+{number}-container" if number > 1 else f"{host.label}-container"
        self.container = docker.Container(name, _arguments(host.node.container), self.child(options))
        self.register_outputs({})


def in_state(state: State, label: str) -> dict[int, Mapping[str, Any]]:
    """The outputs of a host's containers, by their numbers. A failed `up` leaves more than one."""
    pattern = re.compile(rf"{re.escape(label)}(?:\+(\d+))?-container")
    return {
        int(found[1] or 1): outputs
        for name, outputs in state.by_name.items()
        if (found := pattern.fullmatch(name))
    }


def kept_number(host: Host[Node], seen: Observation) -> int | None:
    """Of the container in the state that is the wanted one, and sound. None if a new one must be made."""
    if seen.drift.reason("container", host=host.node.name):
        return None
    label = {"label": DIGEST_LABEL, "value": host.node.container.digest}
    on_host = seen.drift.containers.get(host.node.name, "")
    fitting = [
        number
        for number, outputs in in_state(seen.state, host.label).items()
        if label in outputs.get("labels", []) and outputs.get("id", on_host).startswith(on_host)
    ]
    return max(fitting, default=None)


def label_args(labels: Mapping[str, str]) -> list[docker.ContainerLabelArgs]:
    return [docker.ContainerLabelArgs(label=label, value=value) for label, value in labels.items()]


def mount_args(mounts: Iterable[Mount]) -> list[docker.ContainerMountArgs]:
    return [
        docker.ContainerMountArgs(type="bind", source=one.source, target=one.target, read_only=one.read_only)
        for one in mounts
    ]


def _arguments(planned: PlannedContainer) -> docker.ContainerArgs:
    return docker.ContainerArgs(
        name=planned.name,
        image=planned.image,
        entrypoints=planned.entrypoint,
        command=planned.command,
        user="0",
        envs=[f"{name}={value}" for name, value in planned.env.items()],
        labels=label_args(planned.labels),
        mounts=mount_args(planned.mounts),
        devices=[
            docker.ContainerDeviceArgs(host_path=path, container_path=path, permissions="rwm")
            for path in planned.devices
        ]
        or None,
        device_requests=[_gpus(planned)] if planned.gpus else None,
        network_mode="host",
        ipc_mode=planned.ipc,
        shm_size=planned.shm_mib,
        privileged=planned.privileged,
        capabilities=docker.ContainerCapabilitiesArgs(adds=planned.capabilities)
        if planned.capabilities
        else None,
        ulimits=[
            docker.ContainerUlimitArgs(name=name, soft=limit, hard=limit)
            for name, limit in planned.ulimits.items()
        ],
        restart="unless-stopped",
        destroy_grace_seconds=STOP_SECONDS,
    )


def _gpus(planned: PlannedContainer) -> docker.ContainerDeviceRequestArgs:
    if planned.cdi:
        return docker.ContainerDeviceRequestArgs(driver="cdi", device_ids=list(map(cdi_name, planned.gpus)))
    ids = list(map(str, planned.gpus))
    return docker.ContainerDeviceRequestArgs(driver="nvidia", device_ids=ids, capabilities=["gpu"])
