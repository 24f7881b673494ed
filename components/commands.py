"""What both kinds of Command share: a call of one host's agent, and a step.

A Command runs again when an input differs from those of its last good run, which the state holds. What it
follows is a comment in `create`. Drift counts up a comment in `update`, which holds neither the time nor the
reason, so that a preview and its `up` agree.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import pulumi
from pulumi.runtime import rpc

from vllm_cluster.contract.codec import dumps, to_json

T = TypeVar("T")
Inputs = dict[str, Any]

ANYONES: Any = rpc.UNKNOWN
"""In a preview, for an operator's own value, so that a colleague can apply the saved plan.

It is the engine's own mark. The SDK's would make a whole `connection` unknown, which the plugin fills in.
"""
_UNDECODABLE = r'[1e999, "\ud835\udc00"]'
_RERUN = re.compile(r" # rerun (\d+)$")


def with_texts(
    inputs: Inputs,
    command: str,
    last: Mapping[str, Any],
    drift: str | None,
    follows: pulumi.Input[str] | None = None,
    drifted: Sequence[str] = (),
    at_first: str = "",
) -> Inputs:
    """Adds `create` and `update`. `drifted` are arguments for a repair, and stay until the next one."""
    first = f"{command} {at_first}" if at_first else command
    create = first if follows is None else _concat(first, " # after ", follows)
    inputs = inputs | {"create": create}
    known = {key: value for key, value in inputs.items() if not isinstance(value, pulumi.Output)}
    rerun = bool(drift and (drifted or not _differs(known, last)))
    return inputs | {"update": update_text(command, last, rerun, drifted)}


def update_text(command: str, last: Mapping[str, Any], rerun: bool, drifted: Sequence[str] = ()) -> str:
    before: str = last.get("update", "")
    counted = _RERUN.search(before)
    if rerun:
        return f"{' '.join([command, *drifted])} # rerun {int(counted[1]) + 1 if counted else 1}"
    return before if counted and before.startswith(f"{command} ") else command


def will_run(inputs: Inputs, last: Mapping[str, Any]) -> pulumi.Output[bool]:
    """True in a preview if an input is unknown. It cannot see `up --replace`."""
    differs = pulumi.Output.from_input(inputs).apply(lambda now: _differs(now, last))
    return pulumi.Output.unsecret(differs.apply(lambda known: known is not False, run_with_unknowns=True))


def operators_own(own: T, kept: T, runs: pulumi.Output[bool]) -> pulumi.Output[T]:
    """A value that differs between colleagues is no reason to run, so the state's stays until then."""
    return runs.apply(lambda runs: own if runs else kept)


def as_json(value: object) -> str:
    return dumps(value, ensure_ascii=False)


def as_lines(request: object) -> str:
    """JSON that `--diff` compares line by line. What Pulumi can decode, it prints whole, changed or not.

    So it opens with a value that Go reads neither as JSON nor as YAML, under a key that comes again later.
    """
    last_key = dumps(list(to_json(request))[-1])
    return f"{{{last_key}: {_UNDECODABLE}," + dumps(request, ensure_ascii=False, indent=1)[1:]


def _differs(inputs: Inputs, last: Mapping[str, Any]) -> bool:
    return any((value or None) != (last.get(key) or None) for key, value in inputs.items())


def _concat(*parts: pulumi.Input[str]) -> pulumi.Input[str]:
    texts = [part for part in parts if isinstance(part, str)]
    return "".join(texts) if len(texts) == len(parts) else pulumi.Output.concat(*parts)
