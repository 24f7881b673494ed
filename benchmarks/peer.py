"""Launch, relaunch and recovery on two emulated DGX Sparks, against sparkrun. Each gets new hosts."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lab.configs import emulated_config
from lab.deployment import eventually
from lab.errors import LabError

from . import sparkrun
from .figures import Figure
from .rig import PACE, QUICK_START, Rig, rig, timed
from .traffic import Traffic, losses

CONFIG = emulated_config() | {
    "platform": "nvidia",
    "container": {"image": "vllm-node:latest"},  # the lab gives a GB10 to hosts with this image
    "model": {"path": "/models/small", "name": "small"},
    "serve": {"port": 8000, "parallel": {"tensor": 2}, "args": {"max-num-seqs": 16}, "env": PACE},
}
TOKEN, LAUNCH = "first launch, to the first token", "first launch, the command"
RELAUNCH, DOWNTIME = "one changed flag, the command", "one changed flag, downtime"
RECOVERY = "serving again after a kill, with no operator"
COMMON = (
    f"`pulumi up --yes --skip-preview` against sparkrun {sparkrun.VERSION}'s `run --offline`; one run, "
    f"tensor parallel 2; {QUICK_START}; new hosts with image and weights; "
    "sparkrun's recipe sets the network variables, since it finds no RDMA adapter on a lab host"
)
METHODS = {
    TOKEN: "sparkrun probes the hardware, estimates memory, and starts the head and then the worker with a "
    "fixed 3 s wait after each; ours starts Pulumi, checks hosts, network, weights and flags, and installs "
    "the agent",
    LAUNCH: "each returns after a request of its own is answered",
    RELAUNCH: "--max-num-seqs changes",
    DOWNTIME: "the longest gap between answers to new requests, which includes our drain of the streams",
    RECOVERY: "SIGKILL to the worker's engine; sparkrun has `--restart always`, which covers a container "
    "that runs `sleep infinity`, and not the engine that it starts there with `docker exec`",
}
_PATIENCE = 20
Seconds = dict[str, float]


def measure(quick: bool) -> list[Figure]:
    with rig(CONFIG) as cluster:
        theirs, their_traffic, missing = _peer(cluster)
    with rig(CONFIG) as cluster:
        ours, our_traffic = _course(cluster, cluster.up)
    figures = []
    for name, method in METHODS.items():
        notes = [] if name in theirs else [missing]
        notes += [] if name in ours else [f"ours did not recover in {_PATIENCE} s"]
        story = "; ".join([*notes, COMMON, method])
        figures.append(
            Figure(f"against sparkrun: {name}", ours.get(name), theirs.get(name), "none", None, "s", story)
        )
    return [*figures, *losses("against sparkrun: one changed flag", [our_traffic], their_traffic, COMMON)]


def _peer(cluster: Rig) -> tuple[Seconds, list[Traffic], str]:
    """Its times, what clients saw of its change, and why any is missing."""
    try:
        sparkrun.install()
        sparkrun.prepare(cluster)
        seconds, traffic = _course(cluster, lambda: sparkrun.run(cluster))
    except (LabError, subprocess.SubprocessError) as error:
        return {}, [], f"sparkrun did not run: {error}"
    return seconds, [traffic], f"sparkrun did not recover in {_PATIENCE} s"


def _course(cluster: Rig, apply: Callable[[], object]) -> tuple[Seconds, Traffic]:
    seconds = _launch(cluster, apply)
    command, traffic = _relaunch(cluster, apply)
    seconds |= {RELAUNCH: command, DOWNTIME: traffic.outage} | _recover(cluster)
    return {name: round(value, 2) for name, value in seconds.items()}, traffic


def _launch(cluster: Rig, apply: Callable[[], object]) -> Seconds:
    """The first token can come well before the command ends, so a client asks meanwhile."""
    client = cluster.lab.popen(cluster.client("wait"))
    with ThreadPoolExecutor() as pool:
        token = pool.submit(timed, client.wait)
        try:
            seconds = {LAUNCH: timed(apply), TOKEN: token.result(timeout=60)}
        finally:
            client.kill()
    if client.returncode:
        raise RuntimeError("the launch gave no token")
    return seconds


def _relaunch(cluster: Rig, apply: Callable[[], object]) -> tuple[float, Traffic]:
    cluster.configure(serve={"args": {"max-num-seqs": 24}})
    with cluster.traffic() as traffic:
        command = timed(apply)
        cluster.until_answer()
    for host in cluster.lab.hosts:
        if "24" not in cluster.starts(host)[-1]["argv"]:
            raise RuntimeError(f"{host}: the engine did not get the changed flag")
    return command, traffic


def _recover(cluster: Rig) -> Seconds:
    """Empty if the service stays down."""
    old = set(cluster.pids("worker", "vllm serve"))

    def serves_anew() -> bool:
        return bool(set(cluster.pids("worker", "vllm serve")) - old) and cluster.every_rank_answers()

    cluster.kill_engine("worker")
    try:
        return {RECOVERY: timed(lambda: eventually(serves_anew, _PATIENCE, every=0.2))}
    except TimeoutError:
        return {}
