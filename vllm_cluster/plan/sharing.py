"""What groups have in common, so that one step brings it to all their hosts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from .mounts import model_in_container
from .types import Node, Plan

# They say how a model is served or copied, and not which files it has.
_NOT_OF_FILES = {"name", "task", "patches", "from_host", "overwrite", "encrypt"}


def by_image(plans: Sequence[Plan]) -> list[list[Plan]]:
    parts = {"image", "archive", "mirror", "registry_user"}
    return _grouped(plans, lambda plan: plan.spec.container.model_dump_json(include=parts))


def by_weights(plans: Sequence[Plan]) -> list[list[Plan]]:
    return _grouped(
        plans,
        lambda plan: model_in_container(plan.spec) + plan.spec.model.model_dump_json(exclude=_NOT_OF_FILES),
    )


def with_shared_hosts(plans: Sequence[Plan]) -> list[Plan]:
    """Tells each node of the other groups on its host."""
    folders = defaultdict(list)
    for node in (node for plan in plans for node in plan.nodes):
        folders[node.name].append(node.folder)
    keepers: dict[str, dict[tuple[str, str], str]] = {}
    for sharing in by_weights([plan for plan in plans if not plan.paused]):
        nodes = (node for plan in reversed(sharing) for node in plan.nodes)
        first = {(node.name, node.weights): node.folder for node in nodes}
        keepers |= dict.fromkeys((plan.group for plan in sharing), first)

    def told(plan: Plan, node: Node) -> Node:
        keeper = keepers.get(plan.group, {}).get((node.name, node.weights), node.folder)
        siblings = [folder for folder in folders[node.name] if folder != node.folder]
        return replace(node, siblings=siblings, weights_folder=None if keeper == node.folder else keeper)

    return [replace(plan, nodes=[told(plan, node) for node in plan.nodes]) for plan in plans]


def _grouped(plans: Sequence[Plan], key: Callable[[Plan], str]) -> list[list[Plan]]:
    found = defaultdict(list)
    for plan in plans:
        found[key(plan)].append(plan)
    return list(found.values())
