"""A host's driver and firmware. Without consent to install, the checks alone hold it to its version."""

from collections.abc import Sequence

import pulumi

from vllm_cluster.plan import Plan
from vllm_cluster.plan.requests import driver

from .base import Component
from .commands import step_command
from .host import Host


class Driver(Component):
    def __init__(
        self,
        host: Host,
        plan: Plan,
        drift: str | None,
        parent: pulumi.Resource,
        after: Sequence[pulumi.Resource],
    ) -> None:
        super().__init__(host.label, parent, after)
        request = driver.request(plan, host.node)
        self.commands = (
            [step_command(f"{host.label}-driver", "driver", request, drift=drift, opts=self.child())]
            if request
            else []
        )
        self.register_outputs({})
