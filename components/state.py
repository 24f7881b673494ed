"""What the stack's last `up` left in Pulumi's state, read through the engine before anything is changed."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pulumi

from .cli_version import cli_says

# A read of a state in files fails while the engine is writing it.
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


@dataclass(frozen=True)
class State:
    by_name: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The outputs of the providers' resources. A Command's include the inputs of its last good run."""
    exported: Mapping[str, Any] = field(default_factory=dict)
    """The stack's own outputs."""
    components: Mapping[tuple[str, str], Mapping[str, Any]] = field(default_factory=dict)
    """The outputs of our components, by type token and name."""
    types: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each name in `by_name`, the types of its ancestors, and then its own."""

    def of(self, name: str) -> Mapping[str, Any]:
        return self.by_name.get(name, {})

    def component(self, token: str, name: str) -> Mapping[str, Any]:
        return self.components.get((token, name), {})

    def tokens_of(self, name: str) -> list[str]:
        return [token for token, own in self.components if own == name]

    def folders(self) -> dict[str, str]:
        """By the label of each Host."""
        return {
            name.removesuffix("-removal").removesuffix("-folder"): outputs["triggers"][0]
            for name, outputs in self.by_name.items()
            if name.endswith(("-removal", "-folder")) and outputs.get("triggers")
        }


def read_state() -> State:
    by_name, exported, components, types = {}, {}, {}, {}
    for urn, resource in _resources().items():
        if resource["type"] == "pulumi:pulumi:Stack":
            exported = resource["outputs"]
        elif resource["type"].startswith(("command:", "docker:", "pulumi:providers:docker")):
            by_name[urn.split("::", 3)[-1]] = resource["outputs"]
            types[urn.split("::", 3)[-1]] = ["", *urn.split("::", 3)[2].split("$")]
        elif resource["type"].startswith("vllm-cluster:"):
            components[resource["type"], urn.split("::", 3)[-1]] = resource["outputs"] or {}
    return State(by_name, exported, components, types)


def _resources() -> Mapping[str, Any]:
    stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
    # Pulumi crashes if asked for the resources of a stack that was never written. An `up` writes first.
    if pulumi.runtime.is_dry_run() and not _ask("readStackOutputs", name=stack) and _is_empty(stack):
        return {}
    return _ask("readStackResourceOutputs", stackName=stack)


def _ask(function: str, **arguments: str) -> Mapping[str, Any]:
    def read() -> Mapping[str, Any]:
        return dict(pulumi.runtime.invoke(f"pulumi:pulumi:{function}", arguments).value.get("outputs", {}))

    for pause in _PAUSES:
        with suppress(Exception):  # The SDK raises no narrower kind.
            return read()
        time.sleep(pause)
    try:
        return read()
    except Exception as error:
        raise pulumi.RunError(f"The stack's state cannot be read, so nothing was changed: {error}") from None


def _is_empty(stack: str) -> bool:
    exported = cli_says("stack", "export", "--stack", stack)
    return bool(exported) and not (json.loads(exported).get("deployment") or {}).get("resources")
