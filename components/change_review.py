"""Prints the change review, once the secrets that it compares are there."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import pulumi
from pydantic.alias_generators import to_camel

from vllm_cluster.plan import StackPlan
from vllm_cluster.plan.stack import keys_in_group
from vllm_cluster.remote.bundle import zipapp_name
from vllm_cluster.review import UNKNOWN, Deployed, deployed_of, drift_of
from vllm_cluster.review.stack import GroupChange, StackRunning, review_stack

from .inputs import Inputs
from .observation import Observation


def print_review(
    name: str,
    running: StackRunning,
    stack: StackPlan,
    seen: Mapping[str, Observation],
    inputs: Inputs,
    cluster: pulumi.Resource,
) -> pulumi.Output[dict[str, Deployed]]:
    """Returns what this `up` deploys for each group, which is unknown while one of its values is."""

    async def compare() -> Any:
        secrets, changes = await _secrets(inputs), []
        for plan in stack.groups:
            own = {key: secrets[given] for given, key in keys_in_group(stack, plan, secrets).items()}
            unknown = list(keys_in_group(stack, plan, inputs.unknown).values())
            before, wanted = running.groups[plan.group], deployed_of(plan, own, zipapp_name())
            if plan.paused:
                wanted = replace(before.deployed or wanted, paused=True)
            drift = drift_of(before, wanted, plan, seen[plan.group].drift.by_host, unknown)
            changes.append(GroupChange(plan, before, wanted, drift, unknown))
        for found in dict.fromkeys(found for change in changes for found in change.drift):
            pulumi.log.warn(found.replace(": ", ": drift: ", 1), cluster)
        if text := review_stack(stack, running, changes, name):
            pulumi.log.info(text, cluster)
        is_known = not inputs.unknown and UNKNOWN not in secrets.values()
        return {change.plan.group: change.wanted for change in changes} if is_known else pulumi.UNKNOWN

    return pulumi.Output.from_input(compare())


async def _secrets(inputs: Inputs) -> dict[str, str]:
    """By stack key."""
    found = {
        key: UNKNOWN if key in inputs.unknown else text for key, text in inputs.secrets.variables.items()
    }
    for field in fields(inputs.secrets):
        if field.name != "variables" and (given := getattr(inputs.secrets, field.name)) is not None:
            output = pulumi.Output.from_input(given)
            found[to_camel(field.name)] = str(await output.future()) if await output.is_known() else UNKNOWN
    return found
