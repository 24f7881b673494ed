"""Launch, relaunch and recovery on two emulated DGX Sparks, against sparkrun. Each gets new hosts."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lab.configs import emulated_config
from lab.deployment import eventually
from lab.errors import LabError

from . import sparkrun
from .figures import Figure
from .rig import Rig, rig, timed

CONFIG = emulated_config() | {
    "platform": "nvidia",
    "container": {"image": "vllm-node:latest"},  # the lab gives a GB10 to hosts with this image
    "model": {"path": "/models/small", "name": "small"},
    "serve": {"port": 8000, "parallel": {"tensor": 2}, "args": {"max-num-seqs": 16}},
}
TOKEN, LAUNCH = "first launch, to the first token", "first launch, the command"
RELAUNCH, DOWNTIME = "one changed flag, the command", "one changed flag, downtime"
RECOVERY = "serving again after a kill, with no operator"
COMMON = (
    f"`pulumi up --yes --skip-preview` against sparkrun {sparkrun.VERSION}'s `run --offline`; one run, "
    "tensor parallel 2, an emulated engine that starts in 2 s, new hosts with image and weights; "
    "sparkrun's recipe sets the network variables, since it finds no RDMA adapter on a lab host"
)
METHODS = {
    TOKEN: "sparkrun probes the hardware, estimates memory, and starts the head and then the worker with a "
    "fixed 3 s wait after each; ours starts Pulumi, checks hosts, network, weights and flags, and installs "
    "the agent",
    LAUNCH: "each returns after a request of its own is answered",
    RELAUNCH: "--max-num-seqs changes",
    DOWNTIME: "the longest gap between answers to a client that asks ten times a second",
    RECOVERY: "SIGKILL to the worker's engine; sparkrun has `--restart always`, which covers a container "
    "that runs `sleep infinity`, and not the engine that it starts there with `docker exec`",
}
Seconds = dict[str, float]


def measure(quick: bool) -> list[Figure]:
    patience = 20 if quick else 60
    with rig(CONFIG) as cluster:
        theirs, missing = _peer(cluster, patience)
    with rig(CONFIG) as cluster:
        ours = _course(cluster, cluster.up, 60)
    figures = []
    for name, method in METHODS.items():
        notes = [] if name in theirs else [missing]
        notes += [] if name in ours else ["ours did not recover in 60 s"]
        story = "; ".join([*notes, COMMON, method])
        figures.append(
            Figure(f"against sparkrun: {name}", ours.get(name), theirs.get(name), "none", None, "s", story)
        )
    return figures


def _peer(cluster: Rig, patience: int) -> tuple[Seconds, str]:
    """Its times, and why any is missing."""
    try:
        sparkrun.install()
        sparkrun.prepare(cluster)
        seconds = _course(cluster, lambda: sparkrun.run(cluster), patience)
    except (LabError, subprocess.SubprocessError) as error:
        return {}, f"sparkrun did not run: {error}"
    return seconds, f"sparkrun did not recover in {patience} s"


def _course(cluster: Rig, apply: Callable[[], object], patience: int) -> Seconds:
    seconds = _launch(cluster, apply) | _relaunch(cluster, apply) | _recover(cluster, patience)
    return {name: round(value, 2) for name, value in seconds.items()}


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


def _relaunch(cluster: Rig, apply: Callable[[], object]) -> Seconds:
    cluster.configure(serve={"args": {"max-num-seqs": 24}})
    with cluster.traffic() as traffic:
        command = timed(apply)
        cluster.until_answer()
    for host in cluster.lab.hosts:
        if "24" not in cluster.starts(host)[-1]["argv"]:
            raise RuntimeError(f"{host}: the engine did not get the changed flag")
    return {RELAUNCH: command, DOWNTIME: traffic.outage}


def _recover(cluster: Rig, patience: int) -> Seconds:
    """Empty if the service stays down."""
    old = set(cluster.pids("worker", "vllm serve"))

    def serves_anew() -> bool:
        return bool(set(cluster.pids("worker", "vllm serve")) - old) and cluster.every_rank_answers()

    cluster.kill_engine("worker")
    try:
        return {RECOVERY: timed(lambda: eventually(serves_anew, patience, every=0.2))}
    except TimeoutError:
        return {}
