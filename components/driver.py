"""A host's driver and firmware. Without consent to install, the checks alone hold it to its version."""

import pulumi

from vllm_cluster.plan import Node, Plan
from vllm_cluster.plan.requests import driver

from .base import Component, Resources
from .host import Host
from .observation import Observation
from .step import step_command


class Driver(Component):
    def __init__(
        self, host: Host[Node], plan: Plan, seen: Observation, parent: pulumi.Resource, after: Resources
    ) -> None:
        super().__init__("vllm-cluster:index:Driver", host.label, parent, after)
        request, drift = driver.request(plan, host.node), seen.drift.reason("driver", host=host.node.name)
        self.commands = (
            [step_command(host.label, "driver", request, seen, self.child(), drift)] if request else []
        )
        self.register_outputs({})
