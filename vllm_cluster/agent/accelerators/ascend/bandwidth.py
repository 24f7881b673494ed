"""The NPUs' own ports, for `vllm-cluster fabric`. hccn_tool runs perftest on the card."""

from __future__ import annotations

from ....contract.fabric import Command, FabricHost, Port, Survey
from ...host.shell import as_root, run, which
from . import hccn, npu_smi

_TOOL = "hccn_tool"
_LOAD = ["ib_send_bw", "-s", "1048576", "-n", "1000"]
# HCCL's own default. Switches are set up to lose no packet of this class.
_TRAFFIC_CLASS = "132"


def survey(host: FabricHost, nic: Port) -> Survey:
    own = [card for card in npu_smi.read().devices if card.id in host.cards]
    ports = [_port(card) for card in host.cards]
    # It refuses now, and not once for each link.
    _roce_test(host.cards[0])
    return Survey(nic, ports, npu_smi.super_node(own[0]) if own else None)


def command(host: FabricHost, port: Port, peer: str | None) -> Command:
    test = _roce_test(next(card for card in host.cards if hccn.port_name(card) == port.name))
    # A test that was cut off goes on running on the card.
    run([*test, "reset"])
    options = ["-tclass", host.env.get("HCCL_RDMA_TC", _TRAFFIC_CLASS), *(["address", peer] if peer else [])]
    return Command([*test, *_LOAD, *options, "-tcp"], reset=[*test, "reset"])


def _roce_test(card: int) -> list[str]:
    return as_root([which(_TOOL) or _TOOL, "-i", str(card), "-roce_test"])


def _port(card: int) -> Port:
    name = hccn.port_name(card)
    if hccn.parse_link(hccn.get(card, "link")) != "UP":
        return Port(name, _TOOL, "", "is down. Check its cable and its port on the switch.")
    address = hccn.parse_ip(hccn.get(card, "ip"))
    if address is None:
        return Port(name, _TOOL, "", "has no IP address. `vllm-cluster check` says how to set one.")
    return Port(name, _TOOL, address, rate=hccn.parse_speed(hccn.get(card, "speed")))
