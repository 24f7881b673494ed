"""What can happen to a host of a serving group. Each is over when it returns, and costs one restart."""

from collections.abc import Callable

from lab.deployment import Deployment, eventually


def _partition(cluster: Deployment, host: str) -> None:
    cluster.lab.fault(host, "partition")
    eventually(lambda: not cluster.pids(host, "vllm serve") and not cluster.pids(host, "ray start"))
    cluster.lab.mend(host, "partition")


def _cut_all_power(cluster: Deployment, first: str) -> None:
    cluster.power_cycle(first, *(host for host in cluster.lab.hosts if host != first))


DISRUPTIONS: dict[str, Callable[[Deployment, str], None]] = {
    "killed engine": Deployment.kill_engine,
    "killed container": Deployment.kill_container,
    "Docker restart": lambda cluster, host: cluster.lab.fault(host, "docker-restart"),
    "hung engine": lambda cluster, host: cluster.lab.fault(host, "engine-hang"),
    "power cut": Deployment.power_cycle,
    "power cut of all hosts": _cut_all_power,
    "partition": _partition,
}
