"""A node's container, from config alone."""

from dataclasses import replace

from ..contract.container import (
    AGENT_MOUNT,
    CLUSTER_LABEL,
    DIGEST_LABEL,
    DIGEST_VARIABLE,
    FOLDER_LABEL,
    Container,
)
from ..platforms import Platform
from ..spec import ClusterSpec, Host
from .digest import digest
from .mounts import Mounts

_ULIMITS = {"memlock": -1, "stack": 64 * 1024 * 1024}
_PRIVATE_SHM_MIB = 16 * 1024
# Compile caches live in the agent's folder, so that they outlast the container.
_CACHES = {
    "VLLM_CACHE_ROOT": f"{AGENT_MOUNT}/cache/vllm",
    "TRITON_CACHE_DIR": f"{AGENT_MOUNT}/cache/triton",
    "FLASHINFER_WORKSPACE_BASE": f"{AGENT_MOUNT}/cache/flashinfer",
}


def container_for(
    spec: ClusterSpec, platform: Platform, host: Host, cluster: str, folder: str, mounts: Mounts
) -> Container:
    options = spec.container
    ipc = options.ipc or ("private" if options.shm_size else "host")
    container = Container(
        name=f"{cluster}-{host.name}-{host.address}",
        image=options.image,
        # Only an interactive shell reads ~/.bashrc, where Ascend images set up CANN and jemalloc.
        entrypoint=["bash", "-ic", 'exec "$@"', "bash"],
        command=["python3", f"{AGENT_MOUNT}/agent.pyz", "supervise"],
        env=_CACHES,
        mounts=mounts.on(host, folder),
        devices=platform.device_files(host),
        gpus=platform.gpu_requests(host),
        ipc=ipc,
        shm_mib=(options.shm_size or _PRIVATE_SHM_MIB) if ipc == "private" else None,
        privileged=options.privileged,
        capabilities=list(platform.capabilities),
        ulimits=dict(sorted(dict([*_ULIMITS.items(), *options.ulimits.items()]).items())),
        labels={},
        cdi=options.cdi,
    )
    fingerprint = digest(container, without="labels")
    return replace(
        platform.corrected(container),
        env=_CACHES | {DIGEST_VARIABLE: fingerprint},
        labels={CLUSTER_LABEL: cluster, FOLDER_LABEL: folder, DIGEST_LABEL: fingerprint},
    )
