"""The state's record of the last successful `up`, and what else the state knows of what runs."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import pulumi

from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.container import CLUSTER_LABEL, DIGEST_LABEL, Mount
from vllm_cluster.contract.launch import Launch
from vllm_cluster.plan import Plan, StackPlan
from vllm_cluster.plan.stack import MONITORING, ROUTER, with_group
from vllm_cluster.review import Deployed, Running, deployed_by_release, fingerprint
from vllm_cluster.review.deployed import Routers
from vllm_cluster.review.monitoring import Monitored
from vllm_cluster.review.stack import StackRunning
from vllm_cluster.steps.drift import Drift
from vllm_cluster.steps.output import START_SECONDS

from .base import Component
from .commands import as_json
from .earlier_groups import groups_in_state
from .observation import Observation
from .state import State

T = TypeVar("T")
Outputs = Mapping[str, Any]
CLUSTER, RECORD = "vllm-cluster:index:Cluster", "vllm-cluster:index:Deployed"


def keep_record(name: str, record: pulumi.Output[Any], parent: pulumi.Resource) -> None:
    """A component's outputs show in no diff, and keep their old value until the new one resolves."""
    text = record.apply(lambda deployed: deployed and as_json(deployed))
    Component(RECORD, name, parent, []).register_outputs({"record": pulumi.Output.secret(text)})


def inferred_record(running: Running | None) -> dict[str, pulumi.Output[str]]:
    """For the Cluster's own outputs, since a failed `up` overwrites what it was inferred from."""
    if running and running.deployed and running.deployed.inferred:
        return {"record": pulumi.Output.secret(as_json(running.deployed))}
    return {}


def what_runs(
    name: str, stack: StackPlan, seen: Mapping[str, Observation], routers: Drift, monitoring: Drift
) -> StackRunning:
    groups = {
        plan.group: _of_group(with_group(name, plan.group), plan, seen[plan.group]) for plan in stack.groups
    }
    state = seen[stack.groups[0].group].state
    dropped = {
        group: _recorded(Deployed, state, with_group(name, group))
        for group in groups_in_state(state, stack.cluster)
        if group not in groups
    }
    routed = _recorded(Routers, state, with_group(name, ROUTER))
    monitored = _recorded(Monitored, state, with_group(name, MONITORING))
    return StackRunning(groups, dropped, routed, _reasons(routers), monitored, _reasons(monitoring))


def _reasons(drift: Drift) -> list[str]:
    return [f"{host}: {reason}" for host, found in drift.by_host.items() for reason in found.values()]


def _recorded(kind: type[T], state: State, name: str) -> T | None:
    record = state.component(RECORD, name).get("record") or state.component(CLUSTER, name).get("record")
    return from_json(kind, json.loads(record)) if record else None


def _of_group(name: str, plan: Plan, seen: Observation) -> Running:
    state = seen.state
    commands = state.by_name.items()
    stages = {
        label.removesuffix("-stage"): outputs
        for label, outputs in commands
        if label.endswith("-stage") and _is_for(plan, outputs)
    }
    containers = [outputs for _, outputs in commands if _labels(outputs).get(CLUSTER_LABEL) == plan.cluster]
    keys = [state.of(f"{label}-set-key").get("stdin") for label in stages]
    stored_keys = next(filter(None, keys), "").split()
    if deployed := _recorded(Deployed, state, name):
        deployed = _with_keys(deployed, stored_keys)
    elif stages and state.of(f"{name}-endpoint"):
        deployed = _inferred(name, plan, state, list(stages.values()), containers, stored_keys)
    return Running(
        deployed,
        _start_seconds(state.of(f"{name}-endpoint").get("stdout") or ""),
        frozenset(_launch(stage).revision for stage in stages.values()),
        frozenset((_planned_name(container), _labels(container)[DIGEST_LABEL]) for container in containers),
        seen.hosts,
    )


def _is_for(plan: Plan, command: Outputs) -> bool:
    return str((command.get("triggers") or [""])[0]).endswith(f"/{plan.cluster}")


def _launch(stage: Outputs) -> Launch:
    return from_json(Launch, json.loads(stage["stdin"]))


def _labels(container: Outputs) -> dict[str, str]:
    return {label["label"]: label["value"] for label in container.get("labels") or []}


def _planned_name(container: Outputs) -> str:
    """A refresh finds one that was set aside under its name and id."""
    return re.sub(r"\.[0-9a-f]{12}$", "", container["name"])


def _with_keys(deployed: Deployed, stored: list[str]) -> Deployed:
    """A rotated key counts once the head has it, even if that `up` then fails."""
    if "apiKey" not in deployed.secrets or not stored:
        return deployed
    names = ("apiKey", "previousApiKey")
    others = {key: value for key, value in deployed.secrets.items() if key not in names}
    return replace(deployed, secrets=others | dict(zip(names, map(fingerprint, stored), strict=False)))


def _inferred(
    name: str, plan: Plan, state: State, stages: list[Outputs], containers: list[Outputs], keys: list[str]
) -> Deployed:
    launches = sorted(map(_launch, stages), key=lambda launch: launch.role != "head")
    folders = {_launch(stage).container.name: stage["triggers"][0] for stage in stages}
    head = next((one for one in containers if _planned_name(one) == launches[0].container.name), {})
    mounts = [
        Mount(one["source"], one["target"], bool(one.get("readOnly"))) for one in head.get("mounts", [])
    ]
    label = f"{name}{launches[0].container.name.removeprefix(plan.cluster)}"
    image = state.of(f"{label}-image").get("name", "")
    driver = json.loads(state.of(f"{name}-fabric").get("stdin", "{}")).get("driver", {})
    return deployed_by_release(plan, launches, folders, image, mounts, driver, keys[0] if keys else None)


def _start_seconds(stdout: str) -> int | None:
    lines = (line for line in stdout.splitlines() if line.startswith(START_SECONDS))
    return next((int(line.removeprefix(START_SECONDS)) for line in lines), None)
