"""Findings name the top level's keys, which a group that has its own does not read."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..contract.findings import Finding
from ..plan import Plan, StackPlan
from ..spec.groups import Group

_KEY = re.compile(r"(?<![\w./-])(?:container|serve|model|hosts\[\])(?:\.\w[\w-]*)+")


def with_own_keys(stack: StackPlan, plan: Plan, findings: Iterable[Finding]) -> list[Finding]:
    group = stack.spec.groups.get(plan.group)

    def corrected(found: Finding) -> Finding:
        def own(key: re.Match[str]) -> str:
            return f"groups.{plan.group}.{key[0]}" if group and _sets(group, found.host, key[0]) else key[0]

        return replace(found, message=_KEY.sub(own, found.message))

    return list(map(corrected, findings))


def _sets(group: Group, host: str, key: str) -> bool:
    if group.model and key.startswith(("model.", "serve.")):
        return True
    given: Any = group.model_dump(by_alias=True, exclude_defaults=True)
    given["hosts[]"] = next((one for one in given["hosts"] if one["name"] == host), {})
    for part in key.split("."):
        if not isinstance(given, dict) or part not in given:
            return False
        given = given[part]
    return True
