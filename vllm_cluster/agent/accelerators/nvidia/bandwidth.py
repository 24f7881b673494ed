"""RDMA adapters, for `vllm-cluster fabric`. perftest measures them."""

from __future__ import annotations

import contextlib
import ipaddress

from ....contract.fabric import Command, FabricHost, Port, Survey
from ....contract.launch import AUTO
from ....contract.status import STAGED, Staged, resolved_of
from ...fabric import counters
from ...host import network
from ...host.folder import Folder
from ...host.shell import which
from ...host.text import text_of
from ...report import Refusal
from . import rdma, roce

_TOOL = "ib_write_bw"
_LOAD = ["-s", "1048576", "-q", "4", "-D", "4", "-F", "--report_gbits"]
_IPV4 = "0000:0000:0000:0000:0000:ffff:"


def survey(folder: Folder, host: FabricHost, nic: Port) -> Survey:
    variable = host.env.get(roce.VARIABLE)
    if variable == AUTO:
        in_use = folder.load(resolved_of((folder.load(STAGED) or Staged()).revision or "none")) or {}
        variable = in_use.get(roce.VARIABLE) or roce.resolve(folder, nic.name)[roce.VARIABLE]
    if variable is None:
        return Survey(nic)
    used = rdma.named_in(variable)
    if used:
        _program()
    others = {port.adapter for port in rdma.ports()} - {name.partition(":")[0] for name in used}
    return Survey(nic, [_port(name, nic.address, name in others) for name in (*used, *sorted(others))])


def command(host: FabricHost, port: Port, number: int, peer: str | None) -> Command:
    adapter, _, index = port.name.partition(":")
    argv = [_program(), "-d", adapter, "-i", index or "1", "-p", str(number), *_LOAD]
    if text_of(rdma.folder_of(port.name) / "link_layer") != "InfiniBand":
        gid, traffic_class = host.env.get("NCCL_IB_GID_INDEX") or _gid(port.name), host.env.get("NCCL_IB_TC")
        argv += ["-x", gid] if gid else []
        argv += [f"--tclass={traffic_class}"] if traffic_class else []
    return Command([*argv, peer] if peer else argv)


def _program() -> str:
    program = which(_TOOL)
    if program is None:
        raise Refusal(f"it has no {_TOOL}, which measures RDMA links. Install the package perftest.")
    return program


def _port(name: str, address: str, spare: bool) -> Port:
    adapter, link = name.partition(":")[0], rdma.link_of(name)
    fault = "" if link.up else "is down. Check its cable and its port on the switch."
    if not rdma.folder_of(name).is_dir():
        fault = "does not exist. Check hosts[].adapters."
    pcie, pcie_max = counters.pcie_rates(rdma.SYSFS / adapter / "device")
    errors = counters.total(rdma.folder_of(name) / "counters", ["symbol_error", "port_rcv_errors"])
    networks = []
    for own, interface in rdma.addresses_of(adapter).items():
        with contextlib.suppress(OSError):
            networks.append(str(ipaddress.ip_network(f"{own}/{network.netmask(interface, own)}", False)))
    rate = link.gbit if link.up else None
    return Port(name, _TOOL, address, fault, rate, pcie, pcie_max, errors, networks, spare)


def _gid(name: str) -> str | None:
    """As NCCL chooses it: RoCE v2, with an IPv4 address. Older perftest would take entry 0."""
    folder = rdma.folder_of(name)
    found = [
        (text_of(folder / "gid_attrs/types" / entry.name) != "RoCE v2", int(entry.name))
        for entry in folder.glob("gids/*")
        if text_of(entry).startswith(_IPV4)
    ]
    return str(min(found)[1]) if found else None
