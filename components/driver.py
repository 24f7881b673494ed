"""A host's driver and firmware. Without consent to install, the checks alone hold it to its version."""

import pulumi

from vllm_cluster.contract.router import Rolling
from vllm_cluster.plan import Node, Plan
from vllm_cluster.plan.requests import driver

from .base import Component, Resources
from .host import Host
from .observation import Observation
from .step import step_command


class Driver(Component):
    def __init__(
        self,
        host: Host[Node],
        plan: Plan,
        rolling: Rolling | None,
        seen: Observation,
        drift: str | None,
        parent: pulumi.Resource,
        after: Resources,
    ) -> None:
        super().__init__("vllm-cluster:index:Driver", host.label, parent, after)
        request = driver.request(plan, host.node, rolling)
        self.commands = (
            [step_command(host.label, "driver", request, seen, self.child(), drift)] if request else []
        )
        self.register_outputs({})
