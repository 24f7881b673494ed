"""One engine across its hosts. `Rollout` puts its stages in order with those of the other groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pulumi
from pulumi_command import local, remote

from vllm_cluster.contract.preflight import FIRST
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.plan.digest import digest
from vllm_cluster.plan.requests import BY_STEP, rolling, service
from vllm_cluster.plan.stack import route_of, with_group
from vllm_cluster.remote.bundle import zipapp_name

from .base import Component, Resources
from .container import Container, kept_number
from .host import Host
from .image import Image
from .inputs import Secret, Secrets
from .observation import Observation
from .paused import hosts_in_state, keep_command, keep_hosts
from .removal import DestroyCheck
from .serve_process import ServeProcess
from .step import step_command

_TOKENS = {
    "checks": "vllm-cluster:index:Checks",
    "admit": "vllm-cluster:index:Admit",
    "images": "vllm-cluster:index:Images",
    "weights": "vllm-cluster:index:Weights",
    "fabric": "vllm-cluster:index:Fabric",
    "preflight": "vllm-cluster:index:Preflight",
    "handover": "vllm-cluster:index:Handover",
    "endpoint": "vllm-cluster:index:Endpoint",
    "pause": "vllm-cluster:index:Pause",
}
_EARLIER_TOKENS = {"admit": "vllm-cluster:index:Agents"}


class Group:
    """No component, so that its resources are the cluster's own children."""

    def __init__(
        self,
        name: str,
        stack: StackPlan,
        plan: Plan,
        seen: Observation,
        secrets: Secrets,
        parent: pulumi.Resource,
    ) -> None:
        self.name, self.plan, self.seen = with_group(name, plan.group), plan, seen
        self._stack, self._secrets, self._parent = stack, secrets.of_group(stack, plan), parent
        self.set_key: remote.Command | None = None
        self.kept: list[pulumi.Resource] = []
        """A paused group's resources."""

    def check(self, after: Resources) -> local.Command:
        plan = self.plan
        self.hosts = {
            node.name: Host(self.name, plan.cluster, node, self.seen, self._parent, after)
            for node in plan.nodes
        }
        folders, any_change = (
            [host.folder for host in self.hosts.values()],
            f"planning the revision {plan.revision}",
        )
        return self.step("checks", folders, self.seen.drift.reason(), any_change)

    def admit(self, after: Resources) -> local.Command:
        return self.step("admit", after, self.seen.drift.reason("agent"), f"packing {zipapp_name()}")

    def find_image(self, after: Resources) -> None:
        image = self.plan.spec.container.image
        self._images = [Image(host, image, self._parent, after).image for host in self.hosts.values()]

    def try_out(self, drivers: list[local.Command], after: Resources) -> local.Command:
        self._drivers, drift = drivers, self.seen.drift.reason
        installed = _summary("the drivers", [one.stdout for one in drivers]) if drivers else None
        linked = self.step("fabric", [*after, *self._images, *drivers], drift("fabric", "driver"), installed)
        # With other groups, or containers to take over, a wrong flag could cost a service.
        is_alone = len(self._stack.groups) == 1 and not self.plan.spec.container.take_over
        reason = drift("weights", "image", "container", "driver")
        return self.step("preflight", [linked], reason, at_first=FIRST if is_alone else "")

    def cut_over(self, after: Resources) -> local.Command:
        """Makes new containers beside the old, stages the revision, and switches. Returns once it answers."""
        drift, folders = self.seen.drift, [host.folder for host in self.hosts.values()]
        # A preview makes up a new Command's id, but leaves its stdout unknown.
        known = _summary("the hosts", [value for one in folders for value in (one.id, one.stdout)])
        remade = [host.node.name for host in self.hosts.values() if kept_number(host, self.seen) is None]
        in_the_way = [drift.containers[name] for name in remade if name in drift.containers]
        reason = drift.reason("container") or ("a container is not in the state" if in_the_way else None)
        cleared = self.step("handover", after, reason, known, drifted=in_the_way)
        staged = [command for process in self._stage(self._contain(cleared)) for command in process.commands]
        # Each of these prints something new whenever it runs.
        printed = [step.stdout for step in (*self._drivers, cleared)] + [command.stdout for command in staged]
        route = route_of(self.plan) if self._stack.routers else None
        request = replace(
            service.endpoint(self.plan), rolling=rolling.request(self._stack, [self.plan]), route=route
        )
        return self.step(
            "endpoint", staged, drift.reason(), _summary("the changes", printed), request=request
        )

    def pause(self, after: Resources) -> local.Command | None:
        """None if the group has never been on its hosts."""
        state = self.seen.state
        self.kept = keep_hosts(state, hosts_in_state(state, self.plan.cluster), self._parent)
        if not self.kept:
            return None
        for step in BY_STEP:
            self.kept += keep_command(state, f"{self.name}-{step}", self._parent, [])
        return self.step(
            "pause", after, self.seen.drift.reason(), request=rolling.pause(self._stack, self.plan)
        )

    def guard_destroy(self, after: Resources) -> None:
        if self.plan.paused:
            keep_command(self.seen.state, f"{self.name}-destroy-check", self._parent, after)
        else:
            DestroyCheck(self.name, self.plan.cluster, self.plan.nodes, self.seen, self._parent, after)

    def _contain(self, handover: pulumi.Resource) -> list[Container]:
        """Each worker depends on the head, so it is created after it and removed before it."""
        containers: list[Container] = []
        for host in self.hosts.values():
            after = [handover, *(head.container for head in containers[:1])]
            containers.append(Container(host, self.plan, self.seen, self._parent, after))
        return containers

    def _stage(self, containers: list[Container]) -> list[ServeProcess]:
        processes: list[ServeProcess] = []
        for host, container in zip(self.hosts.values(), containers, strict=True):
            after = [processes[0].stage] if processes else [other.container for other in containers[1:]]
            processes.append(
                ServeProcess(host, self.plan, container, self._secrets, self.seen.drift, self._parent, after)
            )
        self.set_key = processes[0].set_key
        return processes

    def step(
        self,
        step: str,
        after: Resources,
        drift: str | None,
        follows: pulumi.Input[str] | None = None,
        secrets: Mapping[str, Secret] | None = None,
        request: object = None,
        drifted: Sequence[str] = (),
        at_first: str = "",
    ) -> local.Command:
        name, request = f"{self.name}-{step}", request or BY_STEP[step](self.plan)
        component = Component(_TOKENS[step], name, self._parent, after, _EARLIER_TOKENS.get(step))
        command = step_command(
            self.name, step, request, self.seen, component.child(), drift, follows, secrets, drifted, at_first
        )
        component.register_outputs({})
        return command


def _summary(what: str, outputs: Sequence[pulumi.Output[str]]) -> pulumi.Output[str]:
    return pulumi.Output.all(*outputs).apply(lambda values: f"{what} {digest(values)}")
