"""NVIDIA GPUs, with InfiniBand or RoCE between hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..agent.images.tags import NVIDIA
from ..contract.launch import AUTO, UCX_DEVICES
from .base import Accelerated
from .connector import Connector

if TYPE_CHECKING:
    from ..spec import Host


class Nixl(Connector):
    def env(self, host: Host, cluster_address: str) -> dict[str, str]:
        env = super().env(host, cluster_address) | {"UCX_TLS": "all"}
        if self.spec.fabric.rdma:
            ports = [name if ":" in name else f"{name}:1" for name in host.adapters or []]
            env[UCX_DEVICES] = ",".join(ports) or AUTO
        return env


class Nvidia(Accelerated):
    keys = ("hosts[].devices", "hosts[].adapters", "driver", "container.cdi")
    signs = r"\bgpus\b|nvidia\b(?!/)|nvcr\.io|NCCL_|CUDA_|NVIDIA_|vllm-openai:|\bcuda\b"
    repository = NVIDIA
    ray_resource = "GPU"
    interface_variables = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "TP_SOCKET_IFNAME")
    connector_kind = Nixl

    @property
    def uses_rdma(self) -> bool:
        return self.uses_fabric and self.spec.fabric.rdma

    def device_files(self, host: Host) -> list[str]:
        return ["/dev/infiniband"] if self.uses_rdma else []

    def gpu_requests(self, host: Host) -> list[int]:
        return self.cards(host)

    def env(self, host: Host, cluster_address: str, uses_ray: bool) -> dict[str, str]:
        env = {}
        if self.spec.container.privileged:
            env["CUDA_VISIBLE_DEVICES"] = self.visible_cards(host)
        if self.uses_rdma:
            # "=" asks for exact names: mlx5_1 would match mlx5_10 too.
            env["NCCL_IB_HCA"] = "=" + ",".join(host.adapters) if host.adapters else AUTO
            # Only at INFO does NCCL say which network it chose.
            env |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET"}
        elif self.spans_hosts:
            env["NCCL_IB_DISABLE"] = "1"
        if uses_ray:
            # On unified memory Ray counts the model as host memory, and kills the workers that load it.
            env["RAY_memory_monitor_refresh_ms"] = "0"
        return env
