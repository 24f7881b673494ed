"""The host's IPv4 addresses, read without `ip`, which images and some hosts lack."""

from __future__ import annotations

import array
import fcntl
import glob
import os
import socket
import struct
from typing import NamedTuple

from .text import text_of

_SIOCGIFCONF = 0x8912
_SIOCGIFNETMASK = 0x891B
_ENTRY_BYTES = 40
_MAX_ENTRIES = 4096


class Link(NamedTuple):
    name: str
    up: bool
    gbit: float | None = None


def link_of(interface: str) -> Link:
    """A virtual NIC has no rate, or one that it makes up."""
    folder = f"/sys/class/net/{interface.partition(':')[0]}"
    megabit = text_of(f"{folder}/speed")
    is_real = os.path.exists(f"{folder}/device") or bool(glob.glob(f"{folder}/lower_*/device"))
    gbit = int(megabit) / 1000 if is_real and megabit.isdigit() else None
    return Link(interface, text_of(f"{folder}/operstate") not in ("down", "lowerlayerdown"), gbit)


def interfaces() -> dict[str, str]:
    """Each address, with the interface that holds it."""
    table = array.array("B", bytes(_ENTRY_BYTES * _MAX_ENTRIES))
    with socket.socket() as probe:
        answer = fcntl.ioctl(probe, _SIOCGIFCONF, struct.pack("iL", len(table), table.buffer_info()[0]))
    data = table.tobytes()[: struct.unpack("iL", answer)[0]]
    return {
        socket.inet_ntoa(data[start + 20 : start + 24]): data[start : start + 16].split(b"\0")[0].decode()
        for start in range(0, len(data), _ENTRY_BYTES)
    }


def netmask(interface: str, address: str) -> str:
    """An interface may have several addresses, and the kernel picks the one that is named."""
    request = struct.pack("16sH2x4s16x", interface.encode(), socket.AF_INET, socket.inet_aton(address))
    with socket.socket() as probe:
        return socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFNETMASK, request)[20:24])
