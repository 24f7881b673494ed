"""Huawei Ascend NPUs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..agent.images.tags import ASCEND
from ..contract.container import Container, Mount
from .base import Accelerated
from .connector import FLAG, Connector

if TYPE_CHECKING:
    from ..spec import Host
    from ..spec.serve import Parallel

_CONTROL_DEVICES = ["/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"]
_TOOLS = "/usr/local/Ascend/driver/tools"
_HCCN_TOOL = f"{_TOOLS}/hccn_tool"
_DRIVER_FILES = [
    "/etc/ascend_install.info",
    "/usr/local/Ascend/driver/lib64",
    _HCCN_TOOL,
    "/usr/local/Ascend/driver/version.info",
    "/usr/local/bin/npu-smi",
    "/usr/local/dcmi",
]
_HCCL_FIRST_PORT = 60000
_HCCL_PORT_COUNT = 32


class Mooncake(Connector):
    name = "MooncakeConnectorV1"
    port_key = f"serve.args.{FLAG}.kv_port"
    # Above the transport's random ports, which reach 36000, and above the kernel's and HCCL's.
    usual_port = 62000
    states_shapes = True

    def fixed(self) -> dict[str, Any]:
        shapes = {"prefill": _shape(self.pairing.prefill), "decode": _shape(self.pairing.decode)}
        return super().fixed() | {"kv_connector_extra_config": shapes}

    def defaults(self) -> dict[str, Any]:
        return super().defaults() | {"kv_port": self.first_port()}

    def env(self, host: Host, cluster_address: str) -> dict[str, str]:
        return {}

    def chosen_port(self) -> object:
        return self.given().get("kv_port")

    def offsets(self, cards: range) -> list[int]:
        return list(cards)

    def tensor_need(self, prefill: Parallel, decode: Parallel) -> str | None:
        need = "Mooncake needs prefill's to be the same as decode's, or a multiple of it"
        return need if prefill.tensor % decode.tensor else None


def _shape(parallel: Parallel) -> dict[str, int]:
    stages = {"pp_size": parallel.pipeline} if parallel.pipeline > 1 else {}
    return {"dp_size": parallel.data, "tp_size": parallel.tensor, **stages}


class Ascend(Accelerated):
    keys = ("hosts[].devices", "driver", "driver.packages", "fabric.tls")
    signs = r"(?i:ascend)|davinci|HCCL_|NPU_"
    # Scripts for Ascend often keep a variable or two from NVIDIA.
    sure_signs = "davinci|vllm-ascend"
    repository = ASCEND
    ray_resource = "NPU"
    interface_variables = ("GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME", "TP_SOCKET_IFNAME")
    corrected_options = ("capabilities", "mounts")
    connector_kind = Mooncake

    @property
    def fabric_tls(self) -> bool | None:
        """Prefill and decode groups have no common head whose cards they could follow."""
        return bool(self.spec.fabric.tls) if self.connector else self.spec.fabric.tls

    def device_files(self, host: Host) -> list[str]:
        return [f"/dev/davinci{card}" for card in self.cards(host)] + _CONTROL_DEVICES

    def driver_mounts(self) -> list[str]:
        return _DRIVER_FILES + (["/etc/hccn.conf"] if self.uses_fabric else [])

    def corrected(self, container: Container) -> Container:
        """Docker 18.09 refuses any added capability. A 310P host has the tools' folder, but no hccn_tool."""
        mounts = {mount.target: mount for mount in container.mounts}
        if _HCCN_TOOL in mounts and mounts[_HCCN_TOOL].source == _HCCN_TOOL:
            del mounts[_HCCN_TOOL]
            if _TOOLS not in self.spec.container.skip_mounts:
                mounts.setdefault(_TOOLS, Mount(_TOOLS, _TOOLS, read_only=True))
        return replace(container, capabilities=[], mounts=[mounts[target] for target in sorted(mounts)])

    def comes_with_driver(self, path: str) -> bool:
        return path == _TOOLS or super().comes_with_driver(path)

    def env(self, host: Host, cluster_address: str, uses_ray: bool) -> dict[str, str]:
        env = {"HCCL_IF_IP": cluster_address, "ASCEND_RT_VISIBLE_DEVICES": self.visible_cards(host)}
        if self._hccl_port() != _HCCL_FIRST_PORT:
            env["HCCL_IF_BASE_PORT"] = str(self._hccl_port())
        if uses_ray:
            env["RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"] = "1"
        return env

    def ports(self) -> dict[str, int]:
        return {"serve.env.HCCL_IF_BASE_PORT": self._hccl_port()}

    def _hccl_port(self) -> int:
        """Services on different cards of one host get different ranges."""
        chosen = self.spec.serve.env.get("HCCL_IF_BASE_PORT", "")
        if chosen.isdecimal():
            return int(chosen)
        return _HCCL_FIRST_PORT + _HCCL_PORT_COUNT * self.cards(self.spec.hosts[0])[0]
