"""Stacks and plans for tests."""

import copy
from pathlib import Path

import yaml

from vllm_cluster.plan import build_plan, cluster_id
from vllm_cluster.spec import PROJECT, parse_spec

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
RUNBOOK_STACKS = ["h800", "ascend", "ascend-deepseek", "ascend-single", "spark"]


def merged(base, changes):
    """Maps merge, None deletes, and anything else replaces."""
    result = copy.deepcopy(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        else:
            result[key] = value
    return result


def stack_config(name="lab", /, **sections):
    entries = yaml.safe_load((ROOT / f"Pulumi.{name}.yaml").read_text())["config"]
    return merged({key.partition(":")[2]: value for key, value in entries.items()}, sections)


def prefixed(config):
    return {f"{PROJECT}:{key}": value for key, value in config.items()}


def hosts(count):
    names = ["head", "worker", *(f"worker{index}" for index in range(2, count))]
    return [{"name": names[index], "address": f"192.0.2.{11 + index}"} for index in range(count)]


def plan_of(config, stack="test", **options):
    return build_plan(parse_spec(config), cluster_id(PROJECT, stack), **options)


def quick_config(count=2, /, **sections):
    """CPU hosts with a small model, one replica each, whose emulated engine starts at once."""
    config = {
        "platform": "cpu",
        "ssh": {"user": "root"},
        "hosts": hosts(count),
        "container": {"image": "vllm-cluster-lab:cpu"},
        "model": {"path": "/models/small"},
        "serve": {
            "parallel": {"data": count},
            "args": {"max-num-seqs": 16},
            "env": {"LAB_START_SECONDS": 0.3},
        },
    }
    return merged(config, sections)


# Two hosts in each mode that joins hosts.
PARALLEL = {
    "data-parallel": {"data": 2},
    "nnodes": {"data": None, "pipeline": 2},
    "ray": {"data": None, "pipeline": 2, "backend": "ray"},
}
