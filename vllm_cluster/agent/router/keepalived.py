"""The shared address: where it belongs on this host, and keepalived's config for it."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple

from ...contract.router import KEEPALIVED_CONFIG, Applied, SharedAddress
from ..host import docker, network
from ..host.folder import Folder
from ..report import Refusal
from . import containers


class Link(NamedTuple):
    interface: str
    own: ipaddress.IPv4Interface


def link_for(shared: SharedAddress) -> Link:
    links = [
        Link(name.partition(":")[0], ipaddress.IPv4Interface(f"{address}/{network.netmask(name, address)}"))
        for address, name in network.interfaces().items()
        if address != shared.address
    ]
    named = [link for link in links if shared.interface in (None, link.interface)]
    fitting = [link for link in named if ipaddress.IPv4Address(shared.address) in link.own.network]
    if fitting or (shared.interface and named):
        return (fitting or named)[0]
    found = ", ".join(f"{link.interface} has {link.own}" for link in links if not link.own.is_loopback)
    if shared.interface:
        raise Refusal(f"no NIC {shared.interface} has an IPv4 address ({found}). Correct router.interface.")
    raise Refusal(
        f"no NIC is in the subnet of {shared.address} ({found}). "
        "Correct router.address, or set router.interface."
    )


def own_address(shared: SharedAddress) -> str:
    return str(link_for(shared).own.ip)


def config(shared: SharedAddress, port: int, link: Link, peers: list[str]) -> str:
    # Without a peer it would multicast, and could disturb another's virtual router.
    others = sorted(set(peers) - {str(link.own.ip)}) or [str(link.own.ip)]
    listed = "\n    ".join(others)
    return f"""\
# Written by vllm-cluster. `pulumi up` undoes any edit.
global_defs {{
  script_user root
  vrrp_version 3
  vrrp_check_unicast_src
}}
vrrp_script haproxy_listens {{
  script "/bin/grep -q 00000000:{port:04X}.00000000:0000.0A /proc/net/tcp"
  interval 1
  timeout 5
  fall 2
  rise 1
}}
vrrp_instance router {{
  state BACKUP
  nopreempt
  interface {link.interface}
  virtual_router_id {int(ipaddress.IPv4Address(shared.address)) % 255 + 1}
  advert_int 0.5
  garp_master_refresh 60
  unicast_src_ip {link.own.ip}
  unicast_peer {{
    {listed}
  }}
  virtual_ipaddress {{
    {shared.address}/32
  }}
  track_script {{
    haproxy_listens
  }}
}}
"""


def wanted_config(applied: Applied) -> str | None:
    shared = applied.settings.shared
    if shared is None:
        return None
    return config(shared, applied.settings.port, link_for(shared), list(applied.peers.values()))


def converge(folder: Folder, applied: Applied) -> None:
    text, before = wanted_config(applied), folder.read_text(KEEPALIVED_CONFIG)
    if text is None:
        folder.remove(KEEPALIVED_CONFIG)
    elif text != before:
        folder.write_bytes(KEEPALIVED_CONFIG, text.encode())
        for one in containers.of_keepalived(folder):
            # `docker kill` would mark the container as stopped by hand, and it would not start at boot.
            if one.status == "running":
                docker.docker("exec", one.id, "sh", "-c", "kill -HUP 1")
