"""Which of the hosts' differences from the plan are drift: those that the change itself does not explain."""

from collections.abc import Mapping, Sequence

from ..contract.service import Part
from ..plan import Node, Plan
from .deployed import Deployed, Running
from .edits import Edits, edits_of


def drift_of(
    running: Running,
    wanted: Deployed,
    plan: Plan,
    differences: Mapping[str, Mapping[Part, str]],
    unknown: Sequence[str] = (),
) -> list[str]:
    """Each as `host: reason`. `differences` are reasons by host and part."""
    if not (before := running.deployed):
        return []
    if plan.paused or before.paused:
        # What a pause does or ends is no drift, but a host that missed it is.
        is_late = plan.paused and before.paused
        return [
            f"{host}: {reason}" for host, found in differences.items() for reason in found.values() if is_late
        ]
    edits = edits_of(before, wanted, plan, unknown)
    return [
        f"{node.name}: {reason}"
        for node in plan.nodes
        if before.folders.get(node.container.name) == node.folder
        for part, reason in differences.get(node.name, {}).items()
        if not _explained(running, before, wanted, node, edits)[part]
    ]


def _explained(
    running: Running, before: Deployed, wanted: Deployed, node: Node, edits: Edits
) -> dict[Part, bool]:
    def edited(*prefixes: str) -> bool:
        return any(key.startswith(prefixes) for key in edits)

    own, group, seen = f"hosts[{node.name}]", running.group, running.hosts.get(node.name)
    revision = before.revision != wanted.revision or running.unfinished
    container = before.containers[node.container.name] != node.container.digest
    runs_another = bool(group and not group.down and group.active != wanted.revision)
    is_supervised = bool(seen and seen.status and not seen.status.silence and not seen.hold)
    return {
        "agent": before.agent != wanted.agent,
        "key": edited("apiKey"),
        "weights": edited("model.path", "model.adapters", f"{own}.modelPath"),
        "image": edited("container.image"),
        "driver": edited("driver.", "platform", "checks.waive"),
        "fabric": container or edited("fabric.", "hosts", "checks.waive"),
        "container": container or running.unfinished,
        "starter": container or running.unfinished or edited("container.starter"),
        "revision": revision,
        "service": revision and runs_another and is_supervised,
    }
