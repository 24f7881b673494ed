"""A node's part of a revision: all that its supervisor needs to start the engine."""

from __future__ import annotations

import json
from dataclasses import field
from typing import Any, Dict

from .addresses import bracketed
from .codec import unless_used
from .container import AGENT_MOUNT
from .frozen import frozen

# Stands for a value that only the host can know.
AUTO = "<auto>"
UCX_DEVICES = "UCX_NET_DEVICES"
GUARD = "vllm_cluster_guard.Guard"
PATCHED_MODEL = f"{AGENT_MOUNT}/model"
# These take one value each time, and are repeated for more.
_REPEATED_FLAGS = {"middleware"}

Flags = Dict[str, Any]
"""The flags of `vllm serve`, by name. Their values are the user's own JSON."""


@frozen
class Member:
    name: str
    address: str


@frozen
class NamedContainer:
    name: str
    digest: str


@frozen
class Adapter:
    name: str
    path: str
    """In the container."""


@frozen
class Model:
    path: str
    """In the container."""
    patches: dict[str, Any] = field(default_factory=dict)
    task: str = unless_used("generate")
    adapters: tuple[Adapter, ...] = unless_used(())

    @property
    def served_path(self) -> str:
        return PATCHED_MODEL if self.patches else self.path


@frozen
class Ray:
    start: list[str]
    port: int
    resources: dict[str, int]
    own_variables: list[str]
    """Those that vLLM must not copy from the head to the workers."""


@frozen
class Launch:
    """The revision is a digest of all nodes' launches, so a new field must be `unless_used`."""

    revision: str
    node: str
    role: str
    members: list[Member]
    group_port: int
    container: NamedContainer
    platform: str
    cards: list[int]
    fabric_tls: bool | None
    model: Model
    flags: Flags | None
    """None on a Ray worker, which runs no `vllm serve`."""
    env: dict[str, str]
    ray: Ray | None
    api_key: bool | None = unless_used(None)
    """None on a worker."""
    paired: bool = unless_used(False)
    """Whether its group is a prefill or a decode group."""

    @property
    def uses_fabric(self) -> bool:
        return len(self.members) > 1 or self.paired

    def names_interface(self, variable: str) -> bool:
        """Without RDMA, UCX's device is a NIC too."""
        is_ucx_on_tcp = variable == UCX_DEVICES and "NCCL_IB_HCA" not in self.env
        return variable.endswith("_SOCKET_IFNAME") or is_ucx_on_tcp

    @property
    def address(self) -> str:
        return next(member.address for member in self.members if member.name == self.node)

    @property
    def argv(self) -> list[str]:
        if self.flags is None:
            return []
        words = [word for name, value in self.flags.items() for word in flag_words(name, value)]
        return ["vllm", "serve", self.model.served_path, *words]

    def origin(self, hostname: str) -> str:
        """Where a head listens. `hostname` is how its host is reached."""
        flags = self.flags or {}
        host = hostname if flags["host"] in ("0.0.0.0", "::") else flags["host"]
        host = bracketed(host)
        return f"{'https' if 'ssl-certfile' in flags else 'http'}://{host}:{flags['port']}"


def flag_words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, list) and name in _REPEATED_FLAGS:
        return [word for item in value for word in flag_words(name, item)]
    if isinstance(value, list):
        return [f"--{name}", *map(_text, value)]
    text = _text(value)
    # As a word of its own, argparse would take it for a flag.
    return [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
