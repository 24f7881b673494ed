"""InfiniBand and RoCE adapters."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from ..shell import run
from ..text import text_of
from .tools import NotUnderstood

SYSFS = Path("/sys/class/infiniband")


class Port(NamedTuple):
    adapter: str
    active: bool
    rate: float
    infiniband: bool


def adapters(interface: str) -> list[str]:
    """The adapters for NCCL_IB_HCA, on a host whose cluster address is on `interface`."""
    return choose(ports(), interface)


def choose(found: list[Port], interface: str) -> list[str]:
    """The fastest active ones, InfiniBand before RoCE: slower ones are for storage or management."""
    active = [port for port in found if port.active]
    best = max(((port.infiniband, port.rate) for port in active), default=None)
    chosen = list(dict.fromkeys(port.adapter for port in active if (port.infiniband, port.rate) == best))
    if best and not best[0]:
        # RoCE needs an IP address. A cabled port without one, such as the twin of a GB10's, cannot carry it.
        chosen = [name for name in chosen if interface in interfaces_of(name) or _has_ipv4(name)] or chosen
    return chosen


def ports() -> list[Port]:
    result = run(["ibstat"])
    return parse_ibstat(result.stdout) if result.ok and result.stdout.strip() else _from_sysfs()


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


def is_ipv4(gid_text: str) -> bool:
    return gid_text.startswith("0000:0000:0000:0000:0000:ffff:")


def _has_ipv4(adapter: str) -> bool:
    return any(is_ipv4(text_of(path)) for path in (SYSFS / adapter).glob("ports/*/gids/*"))


def _from_sysfs() -> list[Port]:
    return [
        _port(port.parent.parent.name, *(text_of(port / name) for name in ("state", "rate", "link_layer")))
        for port in sorted(SYSFS.glob("*/ports/*"))
    ]


def _port(adapter: str, state: str, rate: str, layer: str) -> Port:
    speed = re.match(r"\d+(\.\d+)?", rate)
    active = state.split(": ")[-1].lower() == "active"
    return Port(adapter, active, float(speed.group()) if speed else 0, layer == "InfiniBand")
