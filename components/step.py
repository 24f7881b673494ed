"""Work that spans hosts, so that one run reports the findings of all of them."""

from collections.abc import Mapping, Sequence
from types import ModuleType

import pulumi

from vllm_cluster.plan import Plan
from vllm_cluster.plan.requests import admit, checks, endpoint, fabric, handover, images, preflight, weights

from .base import Component
from .commands import step_command


class Step(Component):
    requests: ModuleType
    """The module of `plan.requests`. The step's own module has the same name."""

    def __init__(
        self,
        cluster: str,
        plan: Plan,
        drift: str | None,
        parent: pulumi.Resource,
        after: Sequence[pulumi.Resource],
        receipts: pulumi.Input[str] | None = None,
        secrets: Mapping[str, pulumi.Input[str] | None] | None = None,
        drifted: Sequence[str] = (),
    ) -> None:
        step = self.requests.__name__.rpartition(".")[2]
        super().__init__(f"{cluster}-{step}", parent, after)
        self.command = step_command(
            f"{cluster}-{step}",
            step,
            self.requests.request(plan),
            drift=drift,
            opts=self.child(),
            after=receipts,
            secrets=secrets,
            drifted=drifted,
        )
        self.register_outputs({})


class Checks(Step):
    """Read-only checks of every host and of the network between them."""

    requests = checks


class Agents(Step):
    """The agent, and the claim on cards and ports."""

    requests = admit


class Images(Step):
    """The same image on every host."""

    requests = images


class Weights(Step):
    """The same, whole weights on every host."""

    requests = weights


class Fabric(Step):
    """The cards' network."""

    requests = fabric


class Preflight(Step):
    """Model, image and devices, judged together while the old service still answers."""

    requests = preflight


class Handover(Step):
    """Removes outdated containers."""

    requests = handover


class Endpoint(Step):
    """Activates the revision, and waits for a real completion."""

    requests = endpoint
