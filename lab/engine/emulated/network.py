"""JSON lines over TCP, and the checks that Gloo, NCCL and HCCL make of a node's interfaces."""

import json
import os
import socket
import struct
import threading
import time
from typing import Any

from .errors import EngineError

Message = dict[str, Any]
RTM_NEWADDR, RTM_GETADDR, DUMP_REQUEST, IFA_LOCAL = 20, 22, 0x301, 2


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self._lines = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, **message: Any) -> None:
        """A lost peer shows in `receive`, not here."""
        with self._sending:
            try:
                self.socket.sendall(json.dumps(message).encode() + b"\n")
            except OSError:
                return

    def receive(self) -> Message:
        """The next message, or an empty one when the peer is gone or talks nonsense."""
        try:
            message = json.loads(self._lines.readline(1 << 20))
        except (OSError, ValueError):
            return {}
        return message if isinstance(message, dict) else {}

    def close(self) -> None:
        self._lines.close()
        self.socket.close()


def dial(address: tuple[str, int], patience: float) -> Channel | None:
    deadline = time.monotonic() + patience
    while True:
        try:
            return Channel(socket.create_connection(address, timeout=2))
        except OSError:
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.2)


def interfaces() -> dict[str, list[str]]:
    """Each interface's IPv4 addresses, secondary ones too."""
    found: dict[str, list[str]] = {name: [] for _, name in socket.if_nameindex()}
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(struct.pack("IHHIIB7x", 24, RTM_GETADDR, DUMP_REQUEST, 1, 0, socket.AF_INET))
        data = kernel.recv(1 << 16)
    while data and struct.unpack_from("H", data, 4)[0] == RTM_NEWADDR:
        (length,), (index,) = struct.unpack_from("I", data), struct.unpack_from("I", data, 20)
        start = data.index(struct.pack("HH", 8, IFA_LOCAL), 24) + 4
        found[socket.if_indextoname(index)].append(socket.inet_ntoa(data[start : start + 4]))
        data = data[length:]
    return found


def check_interfaces(spans_hosts: bool) -> None:
    known = interfaces()
    own, gloo = os.environ.get("VLLM_HOST_IP"), os.environ.get("GLOO_SOCKET_IFNAME")
    for address in (own, os.environ.get("HCCL_IF_IP")):
        if address and not any(address in addresses for addresses in known.values()):
            raise EngineError(
                f"zmq.error.ZMQError: Cannot assign requested address (addr='tcp://{address}:0')"
            )
    if gloo and not known.get(gloo):
        raise EngineError(
            "RuntimeError: [enforce fail at /pytorch/third_party/gloo/gloo/transport/tcp/device.cc:84] "
            f"ifa != nullptr. Unable to find address for: {gloo}"
        )
    if not spans_hosts:
        return
    if not gloo or own not in known[gloo]:
        raise EngineError(
            "RuntimeError: Gloo connectFullMesh failed with [/pytorch/third_party/gloo/gloo/transport/tcp/"
            "pair.cc:144] timed out connecting: SO_ERROR: Connection refused, "
            f"remote=[{known[gloo][0] if gloo else '127.0.0.1'}]:14215"
        )
    for library in ("NCCL", "HCCL"):
        prefixes = os.environ.get(f"{library}_SOCKET_IFNAME", "").lstrip("=")
        if not prefixes.startswith("^") and not any(n.startswith(tuple(prefixes.split(","))) for n in known):
            raise EngineError(f"RuntimeError: {library} error: Bootstrap : no socket interface found")
