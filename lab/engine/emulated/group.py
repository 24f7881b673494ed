"""Forms the group of native data-parallel and --nnodes launches. Nobody can join it later."""

import os
import socket
from typing import NoReturn

from . import core, log, threads
from .core import Peer
from .errors import EngineError
from .layout import ENGINE, PARALLEL, Layout
from .network import Channel, dial
from .settings import seconds


def open_core(layout: Layout) -> Peer:
    local = core.start(layout)
    report = local.channel.receive()
    if not report.get("opened"):
        raise EngineError(report.get("error", "RuntimeError: Engine core initialization failed."))
    return local


def gather(layout: Layout) -> list[Peer]:
    """On the head: wait, with no deadline, until every rank is taken."""
    peers = [open_core(layout)]
    if not layout.spans_hosts:
        return peers
    host, port = layout.meeting
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise EngineError(f"zmq.error.ZMQError: {reason} (addr='tcp://{host}:{port}')") from error
    log.info("utils.py:1053", "Waiting for remote core engine proc(s) to connect.")
    with listener:
        while sum(len(peer.ranks) for peer in peers) < layout.world:
            channel = Channel(listener.accept()[0])
            if peer := _admit(channel, layout, peers):
                peers.append(peer)
    return peers


def _admit(channel: Channel, layout: Layout, peers: list[Peer]) -> Peer | None:
    hello = channel.receive()
    if "ranks" not in hello:
        channel.close()
        return None
    ranks = range(*hello["ranks"])
    engine = ranks.start // layout.replica_size
    if layout.balances_by_node:
        raise EngineError(
            f"RuntimeError: Remote engine {engine} must not use --headless in external or hybrid dp lb mode"
        )
    if hello["parallel"] != layout.values(PARALLEL):
        raise EngineError(
            f"RuntimeError: Configuration mismatch detected for engine {engine}. All DP workers must have "
            "identical configurations for parameters that affect collective communication."
        )
    if ranks.stop > layout.world or any(set(ranks) & set(peer.ranks) for peer in peers):
        raise EngineError(f"RuntimeError: Message from engine with unexpected data parallel rank: {engine}")
    if hello["engine"] != layout.values(ENGINE):
        threads.hang()
    return Peer(channel, ranks)


def follow(layout: Layout) -> NoReturn:
    """On a headless node: relay between the head and the local core, and outlive the head."""
    host, port = layout.meeting
    log.info(
        "serve.py:239",
        f"Launching {max(len(layout.ranks) // layout.replica_size, 1)} data parallel engine(s) in headless "
        f"mode, with head node address tcp://{host}:{port}.",
    )
    local = open_core(layout).channel
    head = dial(layout.meeting, seconds("LAB_HANDSHAKE_SECONDS", 300))
    if head is None:
        raise EngineError("RuntimeError: Did not receive response from front-end process within 5 minutes")
    ranks = [layout.ranks.start, layout.ranks.stop]
    head.send(ranks=ranks, parallel=layout.values(PARALLEL), engine=layout.values(ENGINE))
    threads.background(_relay, head, local)
    _relay(local, head)
    raise EngineError("RuntimeError: Engine core proc died unexpectedly, shutting down.")


def _relay(source: Channel, target: Channel) -> None:
    while (message := source.receive()) and "error" not in message:
        target.send(**message)
