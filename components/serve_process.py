"""A node's flags and variables, staged on its host as a revision. The Endpoint activates it."""

import pulumi

from vllm_cluster.contract.secret_variables import SecretVariables
from vllm_cluster.plan import Node, Plan
from vllm_cluster.plan.requests import service
from vllm_cluster.steps.drift import Drift

from .base import Component, Resources
from .commands import as_json, as_lines
from .container import Container
from .host import Host
from .inputs import Secrets


class ServeProcess(Component):
    def __init__(
        self,
        host: Host[Node],
        plan: Plan,
        container: Container,
        secrets: Secrets,
        drift: Drift,
        parent: pulumi.Resource,
        after: Resources,
    ) -> None:
        super().__init__("vllm-cluster:index:ServeProcess", host.label, parent, [container.container, *after])
        node = host.node
        self.stage = host.agent(
            "stage",
            as_lines(service.stage(plan, node)),
            drift.reason("revision", "container", "starter", "agent", host=node.name),
            self.child(),
            follows=container.container.id.apply(lambda id: f"the container {id[:12]}"),
        )
        self.commands = [self.stage]
        self.set_key = None
        # Each secret is in a Command of its own, since one would hide the whole diff of the flags.
        if secrets.accepted_keys is not None and node.role == "head":
            key = pulumi.Output.secret(secrets.accepted_keys)
            self.set_key = host.agent("set-key", key, drift.reason("key"), self.child())
            self.commands.append(self.set_key)
        if values := secrets.variables_of(plan, node):
            variables = pulumi.Output.secret(as_json(SecretVariables(plan.revision, values)))
            self.commands.append(host.agent("set-secrets", variables, drift.reason(), self.child()))
        self.register_outputs({})
