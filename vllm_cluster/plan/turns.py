"""The order in which a stack's groups are changed."""

from collections.abc import Collection, Sequence

from .types import Plan


def turns(plans: Sequence[Plan], serving: Collection[str], new_driver: Collection[str]) -> list[list[Plan]]:
    """Each turn's groups change together. `serving` names groups, and `new_driver` hosts.

    Groups that do not serve go first, all at once: they have nothing to lose, and can then stand in for the
    others. A driver's change stops every group on its host, so those share a turn.
    """
    joined: list[tuple[set[str], list[Plan]]] = []
    for plan in plans:
        hosts = {node.name for node in plan.nodes if node.name in new_driver}
        met = [other for other in joined if other[0] & hosts]
        joined = [other for other in joined if not other[0] & hosts]
        members = [member for _, others in met for member in others]
        joined.append((hosts.union(*(others for others, _ in met)), [*members, plan]))
    place = {plan.group: index for index, plan in enumerate(plans)}
    ordered = [sorted(members, key=lambda plan: place[plan.group]) for _, members in joined]
    ordered.sort(key=lambda members: place[members[0].group])
    busy = [members for members in ordered if any(plan.group in serving for plan in members)]
    idle = [
        plan for members in ordered if all(plan.group not in serving for plan in members) for plan in members
    ]
    return [idle, *busy] if idle else busy
