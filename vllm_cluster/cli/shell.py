"""`vllm-cluster shell`."""

import os
import sys
from typing import Annotated

import typer

from ..agent.host import docker
from ..agent.service import containers, control
from ..plan import Node, StackPlan
from ..plan.requests import service
from ..remote import connect, ssh
from .common import ClusterOption, HostOption, StackOption, bad_input, load_plan, notes
from .groups import GroupOption, first_of, names_of, nodes_on, to_look_at


def shell(
    command: Annotated[list[str] | None, typer.Argument(help="A command, after `--`. Default: bash.")] = None,
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    host: HostOption = None,
) -> None:
    """Open a shell in the engine's container and environment, also when the engine is down.

    Example: vllm-cluster shell --stack ascend --host worker -- npu-smi info
    """
    node = _chosen(load_plan(stack, cluster), group, host)
    with connect([service.host(node)], notes.print, role="alone") as fleet:
        running = fleet.head.call(containers.in_use) if fleet.head.call(control.status) else None
    if not running:
        notes.print(f"{node.name}: the container is not running, so this is a throwaway one like it.")
    terminal = sys.stdin.isatty()
    # The environment is complete by then, and ~/.bashrc would overwrite parts of it.
    argv = _docker_argv(node, command or ["bash", "--norc"], running, terminal)
    os.execvp("ssh", ssh.command(node.ssh, argv, terminal=terminal))


def _chosen(stack: StackPlan, group: str | None, host: str | None) -> Node:
    if host is None:
        return first_of(to_look_at(stack, group)).head
    found = nodes_on(stack, group, host)
    if len(found) > 1:
        names = names_of([plan for plan, _ in found])
        raise bad_input("--group", f"missing, and {host} has several groups. Name one of {names}.")
    return found[0][1]


def _docker_argv(node: Node, command: list[str], running: str | None, terminal: bool) -> list[str]:
    """`running` names the container in use, which after a rollback is not the planned one."""
    container, attach = node.container, "-it" if terminal else "-i"
    as_engine = [*container.command[:-1], "exec", *command]
    if running:
        return ["docker", "exec", attach, running, *container.entrypoint, *as_engine]
    options = docker.run_options(container)
    return ["docker", "run", "--rm", attach, *options, *docker.in_image_shell(container, as_engine)]
