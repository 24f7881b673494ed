"""`vllm-cluster plan`."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..contract.preflight import ModelConfig
from ..plan import Node, Plan, StackPlan, smg
from ..plan.metrics import target_of
from ..plan.script import script_for, wrapped
from ..plan.warnings import additions, stack_warnings
from . import memory_bar
from .common import ClusterOption, JsonOption, StackOption, bad_input, console, load_plan, notes, print_json
from .groups import GroupOption, all_or_named, names_of, to_look_at
from .memory_bar import Estimate


def plan(
    file: Annotated[Path | None, typer.Argument(help="A stack file, in place of --stack.")] = None,
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
    script: Annotated[bool, typer.Option("--script", help="Print plain docker and vllm commands.")] = False,
    model_config: Annotated[
        Path | None, typer.Option(help="The model's config.json: show memory use.")
    ] = None,
    device_gib: Annotated[float | None, typer.Option(min=1, help="Each card's memory, for that.")] = None,
) -> None:
    """Print what each node will run. No host is dialled. Exits 1 if the model does not fit.

    Example: vllm-cluster plan --stack ascend --model-config config.json --device-gib 61
    """
    if device_gib and not model_config:
        raise bad_input("--device-gib", "it needs the model's shape. Add --model-config.")
    planned = load_plan(file or stack, cluster, offline=True)
    groups = all_or_named(planned, group)
    memory = _estimates(to_look_at(planned, group), model_config, device_gib) if model_config else {}
    if as_json:
        print_json(_stack_as_json(planned, groups, memory))
    elif script:
        # A script is UTF-8, as the stack file is, whatever the terminal's encoding is.
        sys.stdout.buffer.write(f"{script_for(*groups)}\n".encode())
        sys.stdout.flush()
    else:
        _print_stack(planned, groups)
        for addition in dict.fromkeys(line for one in groups for line in additions(one)):
            notes.print(addition)
        for warning in stack_warnings(planned):
            notes.print(f"warning: {warning}")
    for name, estimate in () if as_json else memory.items():
        output = notes if script else console
        if not planned.is_plain:
            output.print(f"\nGroup {name}")
        output.print(memory_bar.render(planned.group(name), estimate))
    if any(estimate.fails for estimate in memory.values()):
        raise typer.Exit(1)


def _estimates(groups: list[Plan], model_config: Path, device_gib: float | None) -> dict[str, Estimate]:
    if len({one.spec.model.path for one in groups}) > 1:
        problem = "missing, and the groups have different models."
        raise bad_input("--group", f"{problem} Name the one that --model-config is for: {names_of(groups)}.")
    config = _read_config(model_config)
    return {one.group: memory_bar.estimate_for(one, config, device_gib) for one in groups}


def _stack_as_json(stack: StackPlan, groups: list[Plan], memory: dict[str, Estimate]) -> dict[str, object]:
    shown: dict[str, object] = {
        "mode": groups[0].mode,
        "revision": groups[0].revision,
        "nodes": [_node_as_json(one, node) for one in groups for node in one.nodes],
        "url": stack.url,
        "groups": {one.group: _group_as_json(one, memory.get(one.group)) for one in groups},
        "routers": [{"name": place.name, "address": place.cluster_address} for place in stack.routers],
    }
    worst = max(memory.values(), key=lambda estimate: estimate.fails, default=None)
    return shown | ({"memory": worst.to_json()} if worst else {})


def _group_as_json(plan: Plan, memory: Estimate | None) -> dict[str, object]:
    shown: dict[str, object] = {
        "url": plan.url,
        "model": plan.spec.model.served_name,
        "task": plan.spec.model.task,
        "role": plan.role,
        "paused": plan.paused,
        "mode": plan.mode,
        "revision": plan.revision,
    }
    return shown | ({"memory": memory.to_json()} if memory else {})


def _node_as_json(plan: Plan, node: Node) -> dict[str, object]:
    ray = node.launch.ray
    shown: dict[str, object] = {
        "name": node.name,
        "group": plan.group,
        "role": node.role,
        "argv": node.argv,
        "env": node.env,
        "container": node.container,
    }
    return shown | ({"ray": ray.start} if ray else {})


def _print_stack(stack: StackPlan, groups: list[Plan]) -> None:
    if router := stack.spec.router:
        print(f"{stack.url}: {', '.join(stack.models)}")
        for place in stack.routers:
            print(f"{place.name} (router) at {place.cluster_address}:{router.port}, in {router.image}")
        if router.address:
            print(f"keepalived keeps {router.address} on one of them, in {router.keepalived_image}")
        for split in smg.splits(stack):
            print(f"smg splits {split.model} on each, at 127.0.0.1:{split.port}, in {router.smg_image}")
    for one in groups:
        if not stack.is_plain:
            marks = "".join(f" ({mark})" for mark in (one.role, one.paused and "paused") if mark)
            print(f"\nGroup {one.group}{marks}")
        _print(one)


def _print(planned: Plan) -> None:
    print(
        f"{planned.url}: {planned.spec.model.served_name}, mode {planned.mode}, revision {planned.revision}"
    )
    for node in planned.nodes:
        cards = f", cards {','.join(map(str, node.cards))}" if node.cards else ""
        print(f"\n{node.name} ({node.role}) at {node.cluster_address}{cards}, in {node.container.image}")
        print(f"  # metrics at http://{target_of(planned, node)}/metrics")
        for name, value in node.env.items():
            print(f"  {name}={value if value == '<auto>' else shlex.quote(value)}")
        for argv in (node.launch.ray and node.launch.ray.start, node.argv):
            if argv:
                print("  " + wrapped(argv).replace("\n", "\n  "))


def _read_config(path: Path) -> ModelConfig:
    try:
        return dict(json.loads((path / "config.json" if path.is_dir() else path).read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise bad_input(path, f"cannot be read as JSON ({error}). Give the model's config.json.") from None
