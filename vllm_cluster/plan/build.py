"""Puts a plan together."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ..contract.launch import Launch, Member, Model, NamedContainer
from ..contract.target import Ssh
from ..platforms import platform_for
from ..spec import ClusterSpec, Host
from . import kv_transfer
from .container import container_for
from .digest import digest, revision_of
from .engine import env_for, flags_for, own_variables, ray_for
from .layout import Mode, head_ports, launch_mode
from .mounts import Mounts, adapters_in_container, model_in_container, weights_on
from .types import Login, Node, Place, Plan

DEFAULT_NAME = "cluster"


class _Shared(NamedTuple):
    """What takes a look at every host, and is the same for all nodes."""

    addresses: list[str]
    members: list[Member]
    model: Model
    mounts: Mounts
    own_variables: list[str]


def cluster_id(project: str, stack: str, name: str = DEFAULT_NAME) -> str:
    """Readable, valid as a container's name, and different for different inputs."""
    readable = "-".join([project, stack] + ([] if name == DEFAULT_NAME else [name]))
    return (
        re.sub(r"[^A-Za-z0-9_.-]", "-", readable).lstrip("_.-")[:80]
        + "-"
        + digest([project, stack, name])[:4]
    )


def ssh_settings(spec: ClusterSpec, host: Host) -> Ssh:
    return Ssh(host.address, **spec.ssh.model_dump() | host.ssh.model_dump(exclude_none=True))


def build_plan(
    spec: ClusterSpec, cluster: str, logins: Mapping[str, Login] | None = None, api_key: bool = False
) -> Plan:
    """`logins` overrides the stack's own user and address, by host name."""
    places = [place_of(spec, host, cluster, logins) for host in spec.hosts]
    shared = _shared(spec, places)
    mode = launch_mode(spec.serve.parallel, len(spec.hosts), spec.container.image)
    nodes = [_node(spec, cluster, mode, index, place, shared, api_key) for index, place in enumerate(places)]
    revision = revision_of([node.launch for node in nodes])
    nodes = [replace(node, launch=replace(node.launch, revision=revision)) for node in nodes]
    return Plan(cluster, spec, mode, revision, nodes)


def place_of(spec: ClusterSpec, host: Host, cluster: str, logins: Mapping[str, Login] | None) -> Place:
    as_written = Login(host.ssh.user or spec.ssh.user or "root", host.address, host.address)
    login = (logins or {}).get(host.name) or as_written
    state_dir = "/var/lib/vllm-cluster" if login.user == "root" else f"/home/{login.user}/.vllm-cluster"
    folder = f"{spec.state_dir or state_dir}/{cluster}"
    return Place(host, login, ssh_settings(spec, host), host.cluster_address or login.ip, folder)


def _shared(spec: ClusterSpec, places: list[Place]) -> _Shared:
    platform = platform_for(spec)
    return _Shared(
        [place.cluster_address for place in places],
        [Member(place.name, place.cluster_address) for place in places],
        Model(model_in_container(spec), spec.model.patches, spec.model.task, adapters_in_container(spec)),
        Mounts(spec, platform),
        own_variables(spec, platform),
    )


def _node(
    spec: ClusterSpec, cluster: str, mode: Mode, index: int, place: Place, shared: _Shared, api_key: bool
) -> Node:
    host, serve, platform = spec.hosts[index], spec.serve, platform_for(spec)
    role, addresses = "worker" if index else "head", shared.addresses
    container = container_for(spec, platform, host, cluster, place.folder, shared.mounts)
    ports = platform.ports() | kv_transfer.ports(spec, index)
    launch = Launch(
        revision="",
        node=host.name,
        role=role,
        members=shared.members,
        group_port=serve.ports.group,
        container=NamedContainer(container.name, container.digest),
        platform=spec.platform,
        cards=platform.cards(host),
        fabric_tls=platform.fabric_tls,
        model=shared.model,
        flags=flags_for(spec, mode, index, addresses[0], api_key),
        env=env_for(spec, platform, mode, host, addresses[index], addresses),
        ray=ray_for(spec, platform, index, addresses, shared.own_variables) if mode == "ray" else None,
        api_key=api_key if role == "head" else None,
        paired=spec.pairing is not None,
    )
    if role == "head":
        ports |= {"serve.port": serve.port} | head_ports(mode, serve.parallel, len(addresses), serve.ports)
    return Node(
        **vars(place),
        role=role,
        cards=platform.cards(host),
        ports=ports,
        weights=weights_on(spec, host),
        container=container,
        launch=launch,
    )
