"""Turns a node's part of a revision into the `vllm serve` command."""

from __future__ import annotations

import json
from typing import Any

# Stands for a value that only the host can know.
AUTO = "<auto>"
GUARD = "vllm_cluster_guard.Guard"
# Where the container sees the agent's folder.
AGENT_MOUNT = "/vllm-cluster"
PATCHED_MODEL = f"{AGENT_MOUNT}/model"
# The supervisor reads this to tell which revisions fit its container.
DIGEST_VARIABLE = "VLLM_CLUSTER_CONTAINER"

# These take one value each time, and are repeated for more.
_REPEATED_FLAGS = {"middleware"}


def serve_argv(launch: dict[str, Any]) -> list[str]:
    if launch["flags"] is None:
        return []
    model = launch["model"]
    argv = ["vllm", "serve", PATCHED_MODEL if model["patches"] else model["path"]]
    for name, value in launch["flags"].items():
        argv += _words(name, value)
    return argv


def _words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, list) and name in _REPEATED_FLAGS:
        return [word for item in value for word in _words(name, item)]
    if isinstance(value, list):
        return [f"--{name}", *map(_text, value)]
    text = _text(value)
    # As a word of its own, argparse would take it for a flag.
    return [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def own_address(launch: dict[str, Any]) -> str:
    return str(next(member["address"] for member in launch["members"] if member["name"] == launch["node"]))
