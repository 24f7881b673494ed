"""One engine across its hosts: all that is done while the old service answers, and then the change."""

from collections.abc import Mapping, Sequence

import pulumi
from pulumi_command import local

from vllm_cluster.plan import Plan
from vllm_cluster.plan.digest import digest
from vllm_cluster.plan.requests import BY_STEP
from vllm_cluster.remote.bundle import zipapp_name

from .base import Component, Resources
from .container import Container, kept_number
from .driver import Driver
from .host import Host
from .image import Image
from .inputs import Secret, Secrets
from .observation import Observation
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
}
_EARLIER_TOKENS = {"admit": "vllm-cluster:index:Agents"}


class Group:
    """No component, so that its resources are the cluster's own children."""

    def __init__(
        self, name: str, plan: Plan, seen: Observation, secrets: Secrets, parent: pulumi.Resource
    ) -> None:
        self._name, self._plan, self._seen, self._secrets, self._parent = name, plan, seen, secrets, parent

    def prepare(self, after: Resources) -> local.Command:
        """Checks the hosts and brings them all that they need. Only a driver's change stops the service."""
        plan, parent, secrets, drift = self._plan, self._parent, self._secrets, self._seen.drift.reason
        any_change = f"planning the revision {plan.revision}"
        registry = {"VLLM_CLUSTER_REGISTRY_TOKEN": secrets.registry_token}
        hub = {"VLLM_CLUSTER_HUB_TOKEN": secrets.hub_token}
        hub["VLLM_CLUSTER_PROXY_PASSWORD"] = secrets.proxy_password

        self._hosts = hosts = [
            Host(self._name, plan.cluster, node, self._seen, parent, after) for node in plan.nodes
        ]
        checked = self._step("checks", [host.folder for host in hosts], drift(), any_change)
        admitted = self._step("admit", [checked], drift("agent"), f"packing {zipapp_name()}")
        pulled = self._step("images", [admitted], drift("image", "container"), secrets=registry)
        copied = self._step("weights", [pulled], drift("weights"), secrets=hub)
        found = [Image(host, plan.spec.container.image, parent, [pulled]).image for host in hosts]
        self._drivers = [
            command for host in hosts for command in Driver(host, plan, self._seen, parent, [copied]).commands
        ]
        installed = _summary("the drivers", [one.stdout for one in self._drivers]) if self._drivers else None
        linked = self._step("fabric", [copied, *found, *self._drivers], drift("fabric", "driver"), installed)
        return self._step("preflight", [linked], drift("weights", "image", "container", "driver"))

    def cut_over(self, after: Resources) -> local.Command:
        """Makes new containers beside the old, stages the revision, and switches. Returns once it answers."""
        drift, folders = self._seen.drift, [host.folder for host in self._hosts]
        # A preview makes up a new Command's id, but leaves its stdout unknown.
        known = _summary("the hosts", [value for one in folders for value in (one.id, one.stdout)])
        remade = [host.node.name for host in self._hosts if kept_number(host, self._seen) is None]
        in_the_way = [drift.containers[name] for name in remade if name in drift.containers]
        reason = drift.reason("container") or ("a container is not in the state" if in_the_way else None)
        cleared = self._step("handover", after, reason, known, drifted=in_the_way)
        staged = [command for process in self._stage(self._contain(cleared)) for command in process.commands]
        # Each of these prints something new whenever it runs.
        printed = [step.stdout for step in (*self._drivers, cleared)] + [command.stdout for command in staged]
        endpoint = self._step("endpoint", staged, drift.reason(), _summary("the changes", printed))
        # What Pulumi deletes afterwards would take our own lease for another operator's.
        endpoint.urn.apply(lambda _: self._seen.end_lease())
        DestroyCheck(self._name, self._plan.cluster, self._plan.nodes, self._seen, self._parent, [endpoint])
        return endpoint

    def _contain(self, handover: pulumi.Resource) -> list[Container]:
        """Each worker depends on the head, so it is created after it and removed before it."""
        containers: list[Container] = []
        for host in self._hosts:
            after = [handover, *(head.container for head in containers[:1])]
            containers.append(Container(host, self._plan, self._seen, self._parent, after))
        return containers

    def _stage(self, containers: list[Container]) -> list[ServeProcess]:
        processes: list[ServeProcess] = []
        for host, container in zip(self._hosts, containers, strict=True):
            after = [processes[0].stage] if processes else [other.container for other in containers[1:]]
            processes.append(
                ServeProcess(
                    host, self._plan, container, self._secrets, self._seen.drift, self._parent, after
                )
            )
        self.set_key = processes[0].set_key
        return processes

    def _step(
        self,
        step: str,
        after: Resources,
        drift: str | None,
        follows: pulumi.Input[str] | None = None,
        secrets: Mapping[str, Secret] | None = None,
        drifted: Sequence[str] = (),
    ) -> local.Command:
        name, request = f"{self._name}-{step}", BY_STEP[step](self._plan)
        component = Component(_TOKENS[step], name, self._parent, after, _EARLIER_TOKENS.get(step))
        command = step_command(
            self._name, step, request, self._seen, component.child(), drift, follows, secrets, drifted
        )
        component.register_outputs({})
        return command


def _summary(what: str, outputs: Sequence[pulumi.Output[str]]) -> pulumi.Output[str]:
    return pulumi.Output.all(*outputs).apply(lambda values: f"{what} {digest(values)}")
