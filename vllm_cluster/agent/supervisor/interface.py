"""The NIC for traffic between hosts. It is looked up at each start, since a boot can rename it."""

from __future__ import annotations

import socket

from ...contract.launch import AUTO, Launch
from ..host import network
from ..report import Refusal


def automatic_variables(launch: Launch) -> dict[str, str]:
    """Values for those that name an interface, and are `<auto>`."""
    holder = network.interfaces().get(launch.address)
    names = [name for name, value in launch.env.items() if value == AUTO and launch.names_interface(name)]
    return dict.fromkeys(names, holder) if holder else {}


def require_interface(launch: Launch) -> None:
    held = network.interfaces()
    if launch.address not in held:
        raise Refusal(f"no interface has the address {launch.address}")
    named = launch.env.get("GLOO_SOCKET_IFNAME", AUTO)
    if named not in (AUTO, *held.values(), *(name for _, name in socket.if_nameindex())):
        raise Refusal(
            f"hosts[].interface names {named}, which this host does not have. {launch.address} is on "
            f"{held[launch.address]}. Correct or remove that key, and run `pulumi up`"
        )
