"""InfiniBand and RoCE adapters."""

from __future__ import annotations

import ipaddress
import os
import re
from pathlib import Path
from typing import NamedTuple

from ...host.network import Link
from ...host.shell import NotUnderstood, run
from ...host.text import text_of
from . import pci

SYSFS = Path("/sys/class/infiniband")


class Port(NamedTuple):
    adapter: str
    active: bool
    rate: float
    infiniband: bool


def adapters(interface: str) -> list[str]:
    """The adapters for NCCL_IB_HCA, on a host whose cluster address is on `interface`."""
    return choose(ports(), interface)


def exactly(names: list[str]) -> str:
    """As NCCL_IB_HCA takes them."""
    return "=" + ",".join(names) if names else ""


def named_in(variable: str) -> list[str]:
    """The reverse of `exactly`. A name may end in `:PORT`."""
    return variable[1:].split(",") if variable.startswith("=") else []


def folder_of(name: str) -> Path:
    adapter, _, port = name.partition(":")
    return SYSFS / adapter / "ports" / (port or "1")


def link_of(name: str) -> Link:
    port = _port(name, *(text_of(folder_of(name) / file) for file in ("state", "rate", "link_layer")))
    return Link(name, port.active, port.rate)


def fastest(found: list[Port]) -> list[str]:
    """Of the active ones, InfiniBand before RoCE: slower ones are for storage or management."""
    active = [port for port in found if port.active]
    best = max(((port.infiniband, port.rate) for port in active), default=None)
    return list(dict.fromkeys(port.adapter for port in active if (port.infiniband, port.rate) == best))


def choose(found: list[Port], interface: str) -> list[str]:
    """As far as one host can tell."""
    chosen = fastest(found)
    if any(port.infiniband for port in found if port.adapter in chosen):
        return chosen
    return [name for name in chosen if interface in interfaces_of(name) or addresses_of(name)] or chosen


def ports() -> list[Port]:
    """Less those that manage NVSwitches, which are active and lead to no other host."""
    result = run(["ibstat"])
    found = parse_ibstat(result.stdout) if result.ok and result.stdout.strip() else _from_sysfs()
    inner = switch_adapters()
    return [port for port in found if port.adapter not in inner]


def switch_adapters() -> list[str]:
    bridge = pci.switch_bridge()
    return sorted(
        adapter.name for adapter in SYSFS.glob("*") if (adapter / "device").resolve().name in bridge
    )


def parse_ibstat(text: str) -> list[Port]:
    found = []
    for name, body in re.findall(r"^CA '(.+)'\n((?:[ \t].*\n?)*)", text, re.MULTILINE):
        for block in re.split(r"Port \d+:", body)[1:]:
            fields = dict(re.findall(r"^\s*([\w ]+): (.*?)\s*$", block, re.MULTILINE))
            if not {"State", "Rate", "Link layer"} <= set(fields):
                raise NotUnderstood("ibstat", text)
            found.append(_port(name, fields["State"], fields["Rate"], fields["Link layer"]))
    if not found:
        raise NotUnderstood("ibstat", text)
    return found


def interfaces_of(adapter: str) -> list[str]:
    return sorted(path.name for path in (SYSFS / adapter / "device/net").glob("*"))


def gid(adapter: str, index: str) -> str | None:
    """None when the table cannot be read, and empty for an unused entry."""
    if not os.path.isdir(SYSFS / adapter / "ports/1/gids"):
        return None
    value = text_of(SYSFS / adapter / "ports/1/gids" / index)
    return value if value.strip("0:") else ""


def addresses_of(adapter: str) -> dict[str, str]:
    """The IPv4 addresses in its GID table, each with the interface that holds it."""
    found = {}
    for entry in (SYSFS / adapter).glob("ports/*/gids/*"):
        value = text_of(entry)
        if value.startswith("0000:0000:0000:0000:0000:ffff:"):
            holder = text_of(entry.parent.parent / "gid_attrs/ndevs" / entry.name)
            found[str(ipaddress.IPv6Address(value).ipv4_mapped)] = holder
    return found


def _from_sysfs() -> list[Port]:
    return [
        _port(port.parent.parent.name, *(text_of(port / name) for name in ("state", "rate", "link_layer")))
        for port in sorted(SYSFS.glob("*/ports/*"))
    ]


def _port(adapter: str, state: str, rate: str, layer: str) -> Port:
    speed = re.match(r"\d+(\.\d+)?", rate)
    active = state.split(": ")[-1].lower() == "active"
    return Port(adapter, active, float(speed.group()) if speed else 0, layer == "InfiniBand")
