"""A router's containers on one host. A changed or faulty one is a new resource, made beside the old."""

import pulumi
import pulumi_docker as docker

from vllm_cluster.contract.container import CLUSTER_LABEL, DIGEST_LABEL, FOLDER_LABEL
from vllm_cluster.contract.router import PROGRAM_LABEL, STOP_SECONDS, container_name
from vllm_cluster.plan import Place
from vllm_cluster.plan.digest import digest
from vllm_cluster.plan.router import Program

from .base import Component, Resources
from .container import label_args, mount_args
from .host import Host
from .numbered_containers import choose_number
from .router_observation import RouterObservation


class RouterContainer:
    """Its name is settled before it is made, since the step that comes first must know it."""

    def __init__(self, host: Host[Place], cluster: str, program: Program, seen: RouterObservation) -> None:
        self._host, self._cluster, self._program = host, cluster, program
        self._digest = digest([program, host.node.folder])
        self._number = self._choose_number(seen)
        self.name = container_name(cluster, program.name, self._number)

    def make(self, component: Component, after: Resources) -> docker.Container:
        host, program = self._host, self._program
        labels = {
            CLUSTER_LABEL: self._cluster,
            FOLDER_LABEL: host.node.folder,
            PROGRAM_LABEL: program.name,
            DIGEST_LABEL: self._digest,
        }
        options = pulumi.ResourceOptions(
            provider=host.docker,
            # So that it is stopped softly before the host is cleaned.
            depends_on=[host.folder, *after],
            delete_before_replace=True,
            replace_on_changes=["#initerror"],
        )
        return docker.Container(
            f"{host.label}-{program.name}-{self._number}",
            name=self.name,
            image=program.image,
            entrypoints=["sh", "-c"],
            command=[program.script, str(self._number)],
            user="0",
            labels=label_args(labels),
            mounts=mount_args(program.mounts(host.node)),
            network_mode="host",
            capabilities=docker.ContainerCapabilitiesArgs(adds=list(program.capabilities))
            if program.capabilities
            else None,
            restart="unless-stopped",
            stop_signal=program.stop_signal,
            destroy_grace_seconds=STOP_SECONDS,
            opts=component.child(options),
        )

    def _choose_number(self, seen: RouterObservation) -> int:
        router = seen.routers.get(self._host.node.name)
        on_host = router.containers if router and not router.docker_error else None
        return choose_number(seen.state, self._host.label, self._program.name, self._digest, on_host)
