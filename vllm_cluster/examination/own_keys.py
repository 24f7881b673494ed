"""Findings name the top level's keys, which a group that has its own does not read."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..contract.findings import Finding
from ..plan import Plan, StackPlan
from ..spec.groups import Group


def with_own_keys(stack: StackPlan, plan: Plan, findings: Iterable[Finding]) -> list[Finding]:
    group = stack.spec.groups.get(plan.group)

    def corrected(found: Finding) -> Finding:
        message = found.message
        for key in (key for key in found.keys if group and _sets(group, found.host, key)):
            whole = rf"(?<![\w./-])(?={re.escape(key)}(?!\.?[\w-]))"
            message = re.sub(whole, f"groups.{plan.group}.", message)
        return replace(found, message=message)

    return list(map(corrected, findings))


def _sets(group: Group, host: str, key: str) -> bool:
    """The key of a port may end in an offset, such as ` (+1)`."""
    if group.model and key.startswith(("model.", "serve.")):
        return True
    given: Any = group.model_dump(by_alias=True, exclude_defaults=True)
    given["hosts[]"] = next((one for one in given["hosts"] if one["name"] == host), {})
    for part in key.partition(" ")[0].split("."):
        if not isinstance(given, dict) or part not in given:
            return False
        given = given[part]
    return True
