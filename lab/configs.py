"""The stacks that tests and benchmarks deploy. Keys have no prefix, and `sections` are a merge patch."""

from pathlib import Path
from typing import Any

import yaml

from lab.stack import Stack
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.plan import Plan, StackPlan, build_stack, cluster_id
from vllm_cluster.spec import PROJECT, parse_spec

Json = dict[str, Any]

# Two hosts in each mode that joins hosts.
PARALLEL: dict[str, Json] = {
    "data-parallel": {"data": 2},
    "nnodes": {"data": None, "pipeline": 2},
    "ray": {"data": None, "pipeline": 2, "backend": "ray"},
}
# On CPU a pipeline needs the warm-up run that `enforce-eager` skips.
_PIPELINE_ARGS = {
    "enforce-eager": None,
    "api-server-count": None,
    "max-num-batched-tokens": 128,
    "compilation-config": {"mode": 2, "backend": "eager"},
}
# Older versions size the cache by a variable, and would reserve gigabytes of swap space.
_OLDER_ARGS: dict[str, Json] = {
    "0.7.2": {
        "swap-space": 0,
        "compilation-config": {"custom_ops": ["none"]},
        "kv-cache-memory-bytes": None,
        "api-server-count": None,
    },
    "0.11.0": {"swap-space": 0, "kv-cache-memory-bytes": None},
    "0.18.0": {"kv-cache-memory-bytes": None},
}


def hosts(count: int) -> list[Json]:
    names = ["head", "worker", *(f"worker{index}" for index in range(2, count))]
    return [{"name": names[index], "address": f"192.0.2.{11 + index}"} for index in range(count)]


def stack_config(name: str = "lab", /, **sections: Any) -> Json:
    """A shipped stack's keys."""
    entries = Stack.read(name).config
    return dict(merge_patch({key.removeprefix(f"{PROJECT}:"): entries[key] for key in entries}, sections))


def emulated_config(count: int = 2, start_seconds: float = 2) -> Json:
    """CPU hosts with a small model, and one rank of the emulated engine on each."""
    return {
        "platform": "cpu",
        "ssh": {"user": "root"},
        "hosts": hosts(count),
        "container": {"image": "vllm-cluster-lab:cpu"},
        "model": {"path": "/models/small"},
        "serve": {"parallel": {"data": count}, "env": {"LAB_START_SECONDS": start_seconds}},
    }


def replicas_config(count: int = 2, /, **sections: Any) -> Json:
    """Emulated replicas of one host each, named `cluster`, `second` and so on, behind one router."""
    config = emulated_config(count, start_seconds=0.3)
    names = ["cluster", "second", *(f"group{index}" for index in range(2, count))]
    config["groups"] = {
        name: {"hosts": [host["name"]]} for name, host in zip(names, config["hosts"], strict=False)
    }
    config["serve"] |= {"parallel": {"data": 1}, "args": {"max-num-seqs": 64}}
    return dict(merge_patch(config | {"router": {"hosts": ["head"]}}, sections))


def real_pipeline_config(mode: str) -> Json:
    """Real vLLM as one pipeline across two CPU hosts, joined by "nnodes" or "ray"."""
    return stack_config("lab", serve={"parallel": PARALLEL[mode], "args": _PIPELINE_ARGS})


def real_version_config(version: str, count: int = 2) -> Json:
    """A real vLLM of `make test-versions`, with one rank on each CPU host. 0.7.2 takes one host only."""
    return stack_config(
        "lab",
        hosts=hosts(count),
        container={"image": f"vllm-cluster-lab:v{version}"},
        serve={"parallel": {"data": count}, "args": _OLDER_ARGS.get(version, {}), "env": None},
    )


def plan_of(config: Json, stack: str = "test", **options: Any) -> Plan:
    """The first group's."""
    return stack_plan_of(config, stack, **options).groups[0]


def stack_plan_of(config: Json, stack: str = "test", **options: Any) -> StackPlan:
    return build_stack(parse_spec(config), cluster_id(PROJECT, stack), **options)


def write_stack(folder: Path, stack: str, config: Json) -> Path:
    """Replaces the file's keys, but keeps its secrets and the salt that opens them."""
    path = folder / f"Pulumi.{stack}.yaml"
    document = yaml.safe_load(path.read_text()) if path.exists() else {}
    entries = {f"{PROJECT}:{key}": value for key, value in config.items()}
    for key, value in document.get("config", {}).items():
        if isinstance(value, dict) and "secure" in value:
            entries[key] = value
    path.write_text(yaml.safe_dump(document | {"config": entries}, allow_unicode=True))
    return path
