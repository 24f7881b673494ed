"""The child process that holds a node's cards and weights, and the way to it from another process."""

import faulthandler
import itertools
import os
import signal
import socket
import threading
import time
from typing import NoReturn

from lab.hardware.emulated import cards, state

from . import devices, log, threads, weights
from .errors import EngineError
from .layout import Layout
from .network import Channel, Message, check_interfaces


class Peer:
    """Ranks that another process runs. Every token needs their answer."""

    def __init__(self, channel: Channel, ranks: range) -> None:
        self.channel, self.ranks = channel, ranks
        self.gone = threading.Event()
        self._steps = itertools.count(1)
        self._answered = 0
        self._changed = threading.Condition()

    def wait_until_loaded(self) -> Message:
        report = self.channel.receive()
        if "error" in report:
            raise EngineError(report["error"])
        if not report:
            raise EngineError("RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer")
        threads.background(self._listen)
        return report

    def ask(self) -> int:
        step = next(self._steps)
        self.channel.send(step=step)
        return step

    def answered(self, step: int, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._answered >= step, timeout)

    def _listen(self) -> None:
        while message := self.channel.receive():
            with self._changed:
                self._answered = max(self._answered, message["step"])
                self._changed.notify_all()
        self.gone.set()


def start(layout: Layout) -> Peer:
    """Fork this node's core. It opens its cards at once, and loads when told to."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ours = socket.create_connection(listener.getsockname())
        theirs, _ = listener.accept()
    if os.fork() == 0:
        ours.close()
        run(Channel(theirs), layout, len(layout.ranks), layout.spans_hosts, "VLLM::EngineCore")
    theirs.close()
    return Peer(Channel(ours), layout.ranks)


def run(channel: Channel, layout: Layout, count: int, spans_hosts: bool, name: str) -> NoReturn:
    log.process = name.split("::")[1]
    cards.name_this_process(name)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    faulthandler.enable()
    if not os.environ.get("LAB_ORPHAN"):
        threads.background(_end_with, os.getppid())
    try:
        _answer(channel, layout, count, spans_hosts)
    except EngineError as error:
        log.info("core.py:1100", "EngineCore failed to start.", "ERROR")
        log.traceback(str(error))
        # Ray hands an actor's exception to the driver; a local core's stays in its own log lines.
        summary = (
            "RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}"
        )
        channel.send(error=f"ray.exceptions.RayTaskError: {error}" if layout.ray else summary)
        os._exit(1)
    if os.environ.get("LAB_ORPHAN") and not layout.ray:
        threads.hang()
    os._exit(0)


def _answer(channel: Channel, layout: Layout, count: int, spans_hosts: bool) -> None:
    state.remove("faults/engine-hang")
    if state.fault("engine-fails") or os.environ.get("LAB_FAIL_START") == "crash":
        raise EngineError("RuntimeError: Worker failed with error 'an illegal memory access was encountered'")
    check_interfaces(spans_hosts)
    held = devices.take(count, layout.options["gpu_memory_utilization"])
    channel.send(opened=True)
    if not channel.receive():
        return
    tls = devices.open_fabric(held) if spans_hosts else []
    weights.load(layout)
    channel.send(tls=tls)
    hung = False
    while message := channel.receive():
        hung = hung or state.fault("engine-hang")
        if not hung:
            channel.send(**message)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(0)
