"""Where a host's RoCE ports lead, and which of them the hosts agreed to use."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ....contract.checks import RoceLink
from ....contract.files import File
from ....contract.launch import AUTO, UCX_DEVICES, Launch
from ....contract.status import STAGED, launch_of, resolved_of
from ...host.folder import Folder
from ...host.shell import run
from ...host.text import text_of
from . import rdma


@dataclass(frozen=True)
class Agreed:
    adapters: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    addresses: dict[str, list[str]] = field(default_factory=dict)
    """By adapter, as they were then."""
    members: list[str] = field(default_factory=list)
    """The addresses of the hosts that agreed."""


AGREED = File("roce.json", Agreed)
VARIABLE = "NCCL_IB_HCA"
_EVERYWHERE = "0.0.0.0/0"


def links(found: list[rdma.Port], named: list[str]) -> list[RoceLink]:
    """The RoCE adapters that NCCL might use: those `named`, or the fastest."""
    wanted = named or rdma.fastest(found)
    adapters = list(dict.fromkeys(p.adapter for p in found if p.adapter in wanted and not p.infiniband))
    if not adapters:
        return []
    # Rails often have a routing table each. Without `ip`, nothing speaks against a port.
    listing = run(["ip", "-4", "-oneline", "route", "show", "table", "all"])
    routes = parse_routes(listing.stdout) if listing.ok else None
    return [_link(adapter, routes) for adapter in adapters]


def parse_routes(text: str) -> dict[str, list[str]]:
    """By interface, the networks that it leads to."""
    routes: dict[str, list[str]] = {}
    for target, rest in re.findall(r"^(default|[\d./]+) (.*)", text, re.MULTILINE):
        for interface in re.findall(r"\bdev (\S+)", rest):
            routes.setdefault(interface, []).append(_EVERYWHERE if target == "default" else target)
    return routes


def read_links(named: list[str]) -> list[RoceLink]:
    return links(rdma.ports(), named)


def keep(folder: Folder, agreed: Agreed | None) -> None:
    """No revision takes the adapters before it is staged, or before `cut_over`."""
    if agreed is None:
        folder.remove(AGREED.name)
    elif agreed != folder.load(AGREED):
        folder.save(AGREED, agreed)


def cut_over(folder: Folder, launch: Launch) -> None:
    """It takes them at its next start. Other revisions keep theirs, for a rollback."""
    news = _news(folder, launch)
    if news:
        folder.save(resolved_of(launch.revision), news)


def resolve(folder: Folder, interface: str | None) -> dict[str, str]:
    return _variables((folder.load(AGREED) or Agreed()).adapters or rdma.adapters(interface or ""))


def _variables(adapters: list[str]) -> dict[str, str]:
    return {VARIABLE: rdma.exactly(adapters), UCX_DEVICES: ",".join(f"{one}:1" for one in adapters) or "all"}


def drift(folder: Folder) -> str | None:
    agreed = folder.load(AGREED)
    if not agreed:
        return None
    before, now = agreed.addresses, {link.adapter: link.addresses for link in read_links(agreed.named)}
    changed = sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
    if changed:
        return f"the link or address of {', '.join(changed)} has changed"
    staged = folder.load(STAGED)
    launch = folder.load(launch_of(staged.revision)) if staged else None
    return (
        "the RoCE adapters were chosen anew, and are not in force"
        if launch and _news(folder, launch)
        else None
    )


def _news(folder: Folder, launch: Launch) -> dict[str, str] | None:
    """The launch's resolved variables, if the adapters that its hosts agreed on change them."""
    agreed, resolved = folder.load(AGREED) or Agreed(), folder.load(resolved_of(launch.revision)) or {}
    same_hosts = [member.address for member in launch.members] == agreed.members
    if not same_hosts or launch.env.get(VARIABLE) != AUTO or agreed.named or not agreed.adapters:
        return None
    values = {name: to for name, to in _variables(agreed.adapters).items() if launch.env.get(name) == AUTO}
    return None if values.items() <= resolved.items() else {**resolved, **values}


def _link(adapter: str, routes: dict[str, list[str]] | None) -> RoceLink:
    addresses = rdma.addresses_of(adapter)
    # A bond or a VLAN holds the address in place of the port's own interface.
    interfaces = sorted(set(addresses.values()) - {""}) or rdma.interfaces_of(adapter)
    leads_to = [_EVERYWHERE] if routes is None else [to for nic in interfaces for to in routes.get(nic, [])]
    mtus = sorted({text_of(f"/sys/class/net/{nic}/mtu") for nic in interfaces} - {""})
    return RoceLink(adapter, interfaces, sorted(addresses), leads_to, mtus)
