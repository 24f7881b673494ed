"""Loads one link: a host `receive`s, its peer `send`s, and the first is told to `stop`."""

from __future__ import annotations

import socket
import time

from ...contract.fabric import TCP, FabricHost, Port
from .. import accelerators
from ..checks.ports import parse_listeners
from ..host.hangup import on_hangup
from ..host.text import quoted, text_of
from ..report import Refusal
from . import tcp
from .tool import Tool, gbit_in

_READY_SECONDS = 5
_TEST_SECONDS = 40
_LAST_WORDS = 300
_ERROR_WORDS = ("fail", "error", "unable", "couldn't", "not found", "did not", "busy")
_ADVICE = {
    "allocate MR": "Log in as root, or raise this login's limit of locked memory.",
    "Couldn't connect": "Allow all TCP between the cluster addresses.",
}
_USUAL_ADVICE = "Check both cables, the switch's VLAN, and the ports' subnets and MTU."

_receivers: list[tcp.Receiver | Tool] = []


def receive(host: FabricHost, port: Port) -> int:
    """Returns the TCP port that the sender is to dial."""
    if port.tool == TCP:
        receiver = tcp.Receiver(host.cluster_address)
        _receivers.append(receiver)
        return receiver.number
    with socket.socket() as probe:
        probe.bind((host.cluster_address, 0))
        number: int = probe.getsockname()[1]
    tool = Tool(accelerators.get(host.platform).bandwidth_test(host, port, number, None))
    _receivers.append(tool)
    # Into a pipe a tool may print nothing until it ends, and one on an NPU listens where we cannot see it.
    deadline = time.monotonic() + _READY_SECONDS
    while time.monotonic() < deadline and "Waiting for client" not in tool.text:
        if number in parse_listeners(text_of("/proc/net/tcp")):
            break
        if tool.done.wait(0.05):
            raise _failure(port, tool.text)
    return number


def send(host: FabricHost, port: Port, address: str, number: int) -> float:
    """Gbit/s."""
    if port.tool == TCP:
        return tcp.send(host.cluster_address, address, number)
    tool = Tool(accelerators.get(host.platform).bandwidth_test(host, port, number, address))
    try:
        with on_hangup(tool.done.set):
            in_time = tool.done.wait(_TEST_SECONDS)
    finally:
        tool.end()
    gbit = gbit_in(tool.text)
    if gbit is None and not in_time:
        raise Refusal(f"{port.tool} did not end within {_TEST_SECONDS} s. {_USUAL_ADVICE}")
    if gbit is None:
        raise _failure(port, tool.text)
    return gbit


def stop() -> None:
    while _receivers:
        _receivers.pop().end()


def _failure(port: Port, text: str) -> Refusal:
    advice = next((advice for words, advice in _ADVICE.items() if words in text), _USUAL_ADVICE)
    # perftest's errors are not buffered, so they come before its tables.
    errors = [line for line in text.splitlines() if any(word in line.lower() for word in _ERROR_WORDS)]
    said = " ".join(errors)[:_LAST_WORDS] or text[-_LAST_WORDS:]
    return Refusal(f"{port.tool} on {port.name} gave no figure: {quoted(said)}. {advice}")
