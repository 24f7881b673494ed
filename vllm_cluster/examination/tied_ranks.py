"""Finds data-parallel ranks that go down together, though they could be groups that fail apart."""

from ..agent.preflight import model
from ..contract.findings import Finding
from ..contract.preflight import ModelConfig
from ..contract.target import Target
from ..fit.division import has_experts
from ..fit.settings import Settings, overridden
from ..plan import Plan
from ..remote import Fleet

CHECK = "tied-ranks"


def check(plan: Plan, weights: dict[str, str], fleet: Fleet[Target]) -> list[Finding] | None:
    """`weights` is the model's path on each host of the fleet. None if that is needed, and none has it."""
    flags = plan.head.launch.flags or {}
    if len(_replicas(plan)) == 1 or Settings.of(flags).expert_parallel:
        return []
    config = _config(weights, plan.spec.model.patches, fleet)
    if config is None:
        return None
    # vLLM spreads the experts over all ranks, even without expert parallelism.
    return [] if has_experts(overridden(config, flags)) else [_finding(plan)]


def _replicas(plan: Plan) -> list[list[str]]:
    """The smallest sets of hosts that hold whole ranks."""
    names = [node.name for node in plan.nodes]
    size = max(1, len(names) // plan.spec.serve.parallel.data)
    return [names[first : first + size] for first in range(0, len(names), size)]


def _config(
    weights: dict[str, str], patches: dict[str, ModelConfig], fleet: Fleet[Target]
) -> ModelConfig | None:
    folders, _ = fleet.attempt(lambda host: host.call(model.read, weights[host.name], patches))
    return next((folder.config for folder in folders.values() if folder.config), None)


def _finding(plan: Plan) -> Finding:
    replicas, data = _replicas(plan), plan.spec.serve.parallel.data
    names = [plan.group, *(f"{plan.group}{number}" for number in range(2, len(replicas) + 1))]
    groups = [f"{name}: {{hosts: [{', '.join(own)}]}}" for name, own in zip(names, replicas, strict=True)]
    return Finding(
        CHECK,
        f"serve.parallel.data: {data} makes one engine of {len(plan.nodes)} hosts, so one dead host stops "
        f"every rank, and so does every change. To let them fail apart, set data to {data // len(replicas)}, "
        f"write `groups: {{{', '.join(groups)}}}`, and put a `router` in front. See docs/groups.md.",
        "warning",
        plan.head.name,
        keys=["serve.parallel.data"],
    )
