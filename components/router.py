"""The routers in front of a stack's groups: one URL, on HAProxy."""

from collections.abc import Mapping

import pulumi
import pulumi_docker as docker
from pulumi_command import local

from vllm_cluster.contract.router import STOP_SECONDS
from vllm_cluster.plan import Place, StackPlan, smg
from vllm_cluster.plan import router as plan
from vllm_cluster.plan.digest import digest
from vllm_cluster.plan.stack import ROUTER, with_group
from vllm_cluster.steps.images import TOKEN
from vllm_cluster.steps.router_config import KEYS

from .base import Component, Resources
from .host import Host
from .inputs import Secret, Secrets
from .numbered_containers import NumberedContainer
from .paused import keep_hosts
from .removal import DestroyCheck
from .router_observation import RouterObservation
from .step import step_command

_Containers = list[NumberedContainer[plan.Program]]


class Router(Component):
    def __init__(
        self, name: str, stack: StackPlan, seen: RouterObservation, secrets: Secrets, parent: pulumi.Resource
    ) -> None:
        """`name` is the cluster's."""
        super().__init__("vllm-cluster:index:Router", name, parent, [])
        self._label, self._stack, self._seen, self._secrets = with_group(name, ROUTER), stack, seen, secrets
        self._places = [place for place in stack.routers if place.name not in seen.absent]

    def prepare(self, after: Resources) -> list[pulumi.Resource]:
        """Checks the hosts, brings the images and tries the config. Nothing that serves is changed."""
        stack, seen = self._stack, self._seen
        self._hosts = [
            Host(self._label, stack.router_cluster, place, seen, self, after) for place in self._places
        ]
        absent = [f"{self._label}-{place.identity}" for place in stack.routers if place.name in seen.absent]
        self._kept = keep_hosts(seen.state, absent, self)
        request = plan.prepare_request(stack, self._places)
        logs_in = any(image.registry_user for image in request.images.values())
        token = {TOKEN: self._secrets.registry_token if logs_in else None}
        folders = [host.folder for host in self._hosts]
        self._prepared = self._step("router_prepare", request, folders, secrets=token)
        return [self._prepared]

    def finish(self, after: Resources) -> local.Command:
        """Gives the routers every group's route. Returns once they all answer."""
        stack = self._stack
        planned = {host: self._containers_of(host) for host in self._hosts}
        names = {host.node.name: [one.name for one in containers] for host, containers in planned.items()}
        request = plan.serve_request(stack, names)
        keys = {KEYS: self._secrets.accepted_keys}
        configured = self._step("router_config", request, [self._prepared, *after], secrets=keys)
        made = [one for host in planned for one in self._contain(host, planned[host], configured)]
        results = pulumi.Output.all(configured.stdout, *(one.id for one in made))
        follows = results.apply(lambda values: f"the routers {digest(values)}")
        verified = self._step("router_verify", request, made, follows)
        if smg.pairs(stack):
            revisions = digest([one.revision for one in stack.active if one.role])
            follows = results.apply(
                lambda values: f"the revisions {revisions} and the routers {digest(values)}"
            )
            verified = self._step("kv_probe", smg.probe_request(stack, self._places), [verified], follows)
        DestroyCheck(
            self._label, stack.router_cluster, stack.routers, self._seen, self, [verified, *self._kept]
        )
        self.register_outputs({})
        return verified

    def _containers_of(self, host: Host[Place]) -> _Containers:
        stack, said = self._stack, self._seen.routers.get(host.node.name)
        on_host = said.containers if said and not said.docker_error else None
        return [
            NumberedContainer(host.label, stack.router_cluster, host.node, one, self._seen.state, on_host)
            for one in plan.programs(stack)
        ]

    def _contain(
        self, host: Host[Place], containers: _Containers, configured: pulumi.Resource
    ) -> list[pulumi.CustomResource]:
        component = Component("vllm-cluster:index:RouterContainers", host.label, self, [configured])
        made: list[pulumi.CustomResource] = []
        for container in containers:
            options = pulumi.ResourceOptions(
                provider=host.docker,
                # So that it is stopped softly before the host is cleaned.
                depends_on=[host.folder, *made[-1:]],
                delete_before_replace=True,
                replace_on_changes=["#initerror"],
            )
            made.append(_make(container, component.child(options)))
        component.register_outputs({})
        return made

    def _step(
        self,
        step: str,
        request: object,
        after: Resources,
        follows: pulumi.Input[str] | None = None,
        secrets: Mapping[str, Secret] | None = None,
    ) -> local.Command:
        options = self.child(pulumi.ResourceOptions(depends_on=list(after)))
        drift = self._seen.drift.reason()
        return step_command(self._label, step, request, self._seen, options, drift, follows, secrets)


def _make(container: NumberedContainer[plan.Program], opts: pulumi.ResourceOptions) -> docker.Container:
    program, adds = container.program, list(container.program.capabilities)
    return container.make(
        opts,
        entrypoints=["sh", "-c"],
        command=[program.script, str(container.number)],
        user="0",
        capabilities=docker.ContainerCapabilitiesArgs(adds=adds) if adds else None,
        stop_signal=program.stop_signal,
        destroy_grace_seconds=STOP_SECONDS,
    )
