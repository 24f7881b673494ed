"""A node's flags and variables, staged on its host as a revision. The Endpoint activates it."""

from collections.abc import Sequence

import pulumi

from vllm_cluster.plan import Plan
from vllm_cluster.plan.requests import stage
from vllm_cluster.steps.drift import Drift

from .base import Component
from .commands import as_json
from .container import Container
from .host import Host


class ServeProcess(Component):
    def __init__(
        self,
        host: Host,
        plan: Plan,
        container: Container,
        api_key: pulumi.Input[str] | None,
        drift: Drift,
        parent: pulumi.Resource,
        after: Sequence[pulumi.Resource],
    ) -> None:
        super().__init__(host.label, parent, [container.container, *after])
        node = host.node
        self.stage = host.agent(
            "stage",
            as_json(stage.request(plan, node)),
            drift.reason("revision", "container", "starter", "agent", host=node.name),
            self.child(),
            after=container.container.id.apply(lambda id: f"the container {id[:12]}"),
        )
        self.commands = [self.stage]
        if api_key is not None and node.role == "head":
            # In a Command of its own, since one secret would hide the whole diff of the flags.
            key = host.agent("set-key", pulumi.Output.secret(api_key), drift.reason("key"), self.child())
            self.commands.append(key)
        self.register_outputs({})
