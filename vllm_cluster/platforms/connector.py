"""How the KV cache gets from a prefill group to a decode group. The defaults describe NIXL."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from ..contract.launch import AUTO, UCX_DEVICES

if TYPE_CHECKING:
    from ..spec import Host
    from ..spec.groups import Pairing
    from ..spec.serve import Parallel
    from .base import Platform

FLAG = "kv-transfer-config"
HOST_VARIABLE = "VLLM_NIXL_SIDE_CHANNEL_HOST"
_PORT_VARIABLE = "VLLM_NIXL_SIDE_CHANNEL_PORT"
_PORTS_PER_CARD = 16
_SLOTS = 64


class Connector:
    name = "NixlConnector"
    port_key = f"serve.env.{_PORT_VARIABLE}"
    usual_port = 5600
    states_shapes = False
    """Whether each group is told the parallel sizes of both halves."""

    def __init__(self, platform: Platform, pairing: Pairing) -> None:
        self.platform, self.spec, self.pairing = platform, platform.spec, pairing

    def fixed(self) -> dict[str, Any]:
        """The settings of the flag that a stack may not contradict."""
        role = "kv_producer" if self.pairing.role == "prefill" else "kv_consumer"
        return {"kv_connector": self.name, "kv_role": role}

    def defaults(self) -> dict[str, Any]:
        # A prefill group that stops does not wait until its blocks have been fetched.
        return {"kv_load_failure_policy": "recompute"} if self.pairing.role == "decode" else {}

    def given(self) -> Any:
        """The stack's own value of the flag."""
        value = self.spec.serve.args.get(FLAG, {})
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            return value

    def env(self, host: Host, cluster_address: str) -> dict[str, str]:
        own = {HOST_VARIABLE: cluster_address, _PORT_VARIABLE: str(self.first_port())}
        return own | {"UCX_TLS": "tcp", UCX_DEVICES: host.interface or AUTO}

    def chosen_port(self) -> object:
        return self.spec.serve.env.get(_PORT_VARIABLE)

    def first_port(self) -> int:
        """By what tells apart the groups of one host, so that a new group moves no other's ports."""
        if (chosen := str(self.chosen_port())).isdecimal():
            return int(chosen)
        cards = self.platform.cards(self.spec.hosts[0])
        return self.usual_port + _PORTS_PER_CARD * (cards[0] if cards else self.spec.serve.port % _SLOTS)

    def offsets(self, cards: range) -> list[int]:
        """Of a host's ports, given its cards' places in the group. A rank listens beside its first card."""
        size = self.spec.serve.parallel.rank_size
        return [card // size for card in cards if card % size == 0]

    def ports(self, index: int) -> dict[str, int]:
        """Those of the group's host with that index, by the key that moves them."""
        count = self.spec.serve.parallel.world // len(self.spec.hosts)
        return {
            f"{self.port_key} (+{offset})" if offset else self.port_key: self.first_port() + offset
            for offset in self.offsets(range(index * count, (index + 1) * count))
        }

    def tensor_need(self, prefill: Parallel, decode: Parallel) -> str | None:
        """What the connector needs of the two tensor sizes, if they do not give it."""
        need = "NIXL needs decode's to be the same as prefill's, or a multiple of it"
        return need if decode.tensor % prefill.tensor else None
