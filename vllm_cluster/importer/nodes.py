"""One host's part in a server: its command, its container and its variables."""

import re
from dataclasses import dataclass, field

from ..contract.launch import Flags
from .found import Container
from .values import address

_VISIBLE = ("ASCEND_RT_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@dataclass
class Node:
    flags: Flags | None
    """None on a Ray worker."""
    container: Container | None
    env: dict[str, str] = field(default_factory=dict)
    ray: Flags = field(default_factory=dict)
    login: str | None = None

    @property
    def address(self) -> str | None:
        names = ("VLLM_HOST_IP", "HCCL_IF_IP", "VLLM_NIXL_SIDE_CHANNEL_HOST")
        told = (*map(self.env.get, names), self.ray.get("node-ip-address"))
        return next(filter(None, map(address, told)), None)

    @property
    def visible(self) -> list[int]:
        return _ids(next((self.env[name] for name in _VISIBLE if name in self.env), ""))

    @property
    def cards(self) -> list[int]:
        """The host's cards that the engine may use, in the order in which it takes them."""
        passed: list[int] = []
        if container := self.container:
            devices = " ".join(container.values("device"))
            passed = sorted({int(n) for n in re.findall(r"/dev/davinci(\d+)", devices)})
            passed += _ids((container.value("gpus") or "").strip("\"'").partition("device=")[2])
        passed = passed or _ids(
            self.env.get("NVIDIA_VISIBLE_DEVICES") or self.env.get("ASCEND_VISIBLE_DEVICES") or ""
        )
        # An unprivileged container numbers its own cards from 0.
        is_own = container and container.value("privileged") != "true"
        renumbered = is_own and max(self.visible, default=0) < len(passed)
        return ([passed[index] for index in self.visible] if renumbered else self.visible) or passed


def _ids(text: str) -> list[int]:
    return [int(n) for n in text.split(",")] if re.fullmatch(r"[0-9]{1,3}(, ?[0-9]{1,3})*", text) else []
