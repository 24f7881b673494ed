"""The baseline: a plan's containers started over ssh, as a careful person would."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from vllm_cluster.agent.host.docker import in_image_shell, run_options
from vllm_cluster.contract.container import AGENT_MOUNT
from vllm_cluster.contract.launch import AUTO
from vllm_cluster.plan import Node

from .rig import Rig, timed
from .traffic import Traffic

_NAME = "by-hand"
AGAINST = "against `docker restart` of plain containers"
_RAY_TOKEN = "0" * 64


def launch(rig: Rig) -> float:
    """Seconds to the first token."""

    def start(node: Node) -> None:
        env = {name: "eth0" if value == AUTO else value for name, value in node.env.items()}
        mounts = [mount for mount in node.container.mounts if mount.target != AGENT_MOUNT]
        container = replace(node.container, mounts=mounts, env=env | {"RAY_AUTH_TOKEN": _RAY_TOKEN})
        command = in_image_shell(container, ["bash", "-c", _script(node)])
        run = ["docker", "run", "--detach", "--name", _NAME, *run_options(container), *command]
        ssh = ["ssh", "-o", "StrictHostKeyChecking=accept-new", f"root@{node.host.address}"]
        rig.lab.run([*ssh, shlex.join(run)], check=True)

    with ThreadPoolExecutor() as pool:
        starting = timed(lambda: list(pool.map(start, rig.plan.nodes)))
    return starting + rig.until_answer()


def docker_restarts(rig: Rig, rounds: int) -> list[Traffic]:
    """What clients see of `docker restart`. It leaves the hosts without containers."""
    launch(rig)
    seen = [_restart(rig) for _ in range(rounds)]
    for node in rig.plan.nodes:
        rig.lab.on(node.name, ["docker", "rm", "--force", _NAME])
    return seen


def _restart(rig: Rig) -> Traffic:
    """Of every container at once."""
    with rig.traffic() as traffic, ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: rig.lab.on(node.name, ["docker", "restart", _NAME]), rig.plan.nodes))
        rig.until_answer()
    return traffic


def _script(node: Node) -> str:
    ray = node.launch.ray and node.launch.ray.start
    if ray and not node.argv:
        return f"exec {shlex.join(ray)}"
    before = [shlex.join(word for word in ray if word != "--block")] if ray else []
    return "; ".join([*before, f"exec {shlex.join(node.argv)}"])
