"""Keeps resources in the state just as they are, so that `up` dials none of their hosts.

Left out of the program, they would be deleted. So each is declared again, with every input ignored.
"""

from collections.abc import Collection

import pulumi
import pulumi_docker as docker
from pulumi_command import local, remote

from .base import HOST, Component, Resources
from .state import State

_PROVIDER = "pulumi:providers:docker"


def keep_hosts(state: State, labels: Collection[str], parent: pulumi.Resource) -> list[pulumi.Resource]:
    """All that the components of these names hold, in an order that suits `destroy`."""
    kept: list[pulumi.Resource] = []
    for label in labels:
        components = {token: _component(state, token, label, parent) for token in state.tokens_of(label)}
        children = {
            name: types
            for name, types in state.types.items()
            if types[-2] in components and (name == label or name.startswith((f"{label}-", f"{label}+")))
        }
        removal: list[pulumi.Resource] = []
        provider: docker.Provider | None = None
        for name in sorted(children, key=lambda name: (name != f"{label}-removal", name != label)):
            *_, token, kind = children[name]
            uses = provider if kind.startswith("docker:") else None
            resource = _declare(kind, name, components[token], removal, uses)
            provider = resource if isinstance(resource, docker.Provider) else provider
            removal = [resource] if name == f"{label}-removal" else removal
            kept.append(resource)
    return kept


def keep_command(state: State, name: str, parent: pulumi.Resource, after: Resources) -> list[pulumi.Resource]:
    """A step, or the check before `destroy`. Nothing if the state lacks it."""
    if name not in state.types:
        return []
    *_, token, kind = state.types[name]
    return [_declare(kind, name, _component(state, token, name, parent), after)]


def hosts_in_state(state: State, cluster: str) -> list[str]:
    """The labels of the hosts that have this cluster's folder."""
    found = (name for name, folder in state.folders().items() if folder.endswith(f"/{cluster}"))
    return [label for label in found if HOST in state.tokens_of(label)]


def _component(state: State, token: str, name: str, parent: pulumi.Resource) -> Component:
    component = Component(token, name, parent, [])
    component.register_outputs(dict(state.component(token, name)))
    return component


def _declare(
    kind: str,
    name: str,
    parent: pulumi.Resource,
    after: Resources,
    provider: pulumi.ProviderResource | None = None,
) -> pulumi.Resource:
    """The SDKs' own classes name the plugins' versions. What they require is ignored like the rest."""
    opts = pulumi.ResourceOptions(
        parent=parent,
        depends_on=list(after),
        provider=provider,
        ignore_changes=["*"],
        retain_on_delete=kind == "docker:index/remoteImage:RemoteImage",
    )
    if kind == _PROVIDER:
        return docker.Provider(name, opts=opts)
    if kind == "docker:index/container:Container":
        return docker.Container(name, image="ignored", opts=opts)
    if kind == "docker:index/remoteImage:RemoteImage":
        return docker.RemoteImage(name, name="ignored", opts=opts)
    if kind == "command:remote:Command":
        return remote.Command(name, connection=remote.ConnectionArgs(host="ignored"), opts=opts)
    return local.Command(name, opts=opts)
