"""A plan as the commands that a person would type."""

import shlex
from dataclasses import replace

from ..agent.engine.prompts import quiet_flags
from ..agent.host.docker import in_image_shell, run_options
from ..contract.container import AGENT_MOUNT
from ..contract.launch import AUTO, GUARD, Model
from ..platforms import vllm_release
from .types import Node, Plan

_HEADER = """\
# For review: what `pulumi up` runs, without its checks, supervisor, secrets and model patches.
# <auto> stands for what each host finds out itself: its NIC and its RDMA adapters."""


def script_for(*plans: Plan) -> str:
    parts = [_HEADER]
    for plan in plans:
        if plan.paused:
            parts.append(f"# The group {plan.group} is paused.")
        else:
            parts += [f"# The group {plan.group}"] if len(plans) > 1 else []
            parts += map(_on_host, plan.nodes)
    return "\n\n".join(parts)


def wrapped(argv: list[str]) -> str:
    """A line for each option."""
    words = [("\\\n  " if word.startswith("--") else "") + shlex.quote(word) for word in argv]
    return " ".join(words)


def _on_host(node: Node) -> str:
    name = node.container.name
    mounts = [mount for mount in node.container.mounts if mount.target != AGENT_MOUNT]
    container = replace(node.container, mounts=mounts, env=node.env)
    run = ["docker", "run", "--detach", "--name", name, *run_options(container)]
    commands = [run + in_image_shell(container, ["sleep", "infinity"])]
    inside = ["docker", "exec", "-d", name, *container.entrypoint]
    if node.launch.ray:
        commands.append(inside + node.launch.ray.start)
    if node.argv:
        commands.append(inside + _without_the_agent(node))
    note = f" (replace {AUTO} first)" if AUTO in node.env.values() else ""
    return "\n".join([f"# On {node.name}, {node.host.address}{note}", *map(wrapped, commands)])


def _without_the_agent(node: Node) -> list[str]:
    flags = quiet_flags(node.launch.flags or {}, vllm_release(node.container.image))
    if isinstance(flags.get("middleware"), list):
        flags["middleware"] = [name for name in flags["middleware"] if name != GUARD]
    return replace(node.launch, flags=flags, model=Model(node.launch.model.path)).argv
