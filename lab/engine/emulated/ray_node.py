"""A Ray node: the head's table of nodes, and the raylet that starts vLLM's workers."""

import os
import signal
import socket
import time
from typing import Any, NoReturn

from . import core, log, ray_client, threads
from .layout import Layout
from .network import Channel
from .settings import seconds


def patience() -> float:
    return seconds("LAB_RAY_TIMEOUT_SECONDS", 60)


def keep_table(listener: socket.socket) -> NoReturn:
    table: list[dict[str, Any]] = []
    while True:
        threads.background(_attend, Channel(listener.accept()[0]), table)


def _attend(channel: Channel, table: list[dict[str, Any]]) -> None:
    channel.socket.settimeout(patience())
    request = channel.receive()
    if request.get("token") != ray_client.token():
        channel.send(
            error="AuthenticationError: InvalidAuthToken: Authentication token is missing or incorrect"
        )
    elif node := request.get("node"):
        table.append(node)
        channel.send(nodes=table)
        while channel.receive():
            channel.send(alive=True)
        node["Alive"] = False
    else:
        channel.send(nodes=table)
    channel.close()


def join(address: str, own: str, resources: dict[str, float]) -> tuple[Channel, socket.socket]:
    listener = socket.create_server((own, 0))
    node = {
        "NodeID": os.urandom(28).hex(),
        "Alive": True,
        "NodeManagerAddress": own,
        "NodeManagerHostname": socket.gethostname(),
        "NodeManagerPort": listener.getsockname()[1],
        "Resources": {**resources, f"node:{own}": 1.0},
    }
    return ray_client.call(address, patience(), node=node)[0], listener


def run_raylet(head: Channel, listener: socket.socket) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    threads.background(_send_heartbeats, head)
    while True:
        driver = Channel(listener.accept()[0])
        if os.fork() == 0:
            listener.close()
            head.close()
            job = driver.receive()
            if job.get("token") != ray_client.token():
                os._exit(1)
            core.run(
                driver, Layout(job["options"]), job["count"], job["spans_hosts"], "ray::RayWorkerWrapper"
            )
        driver.close()


def _send_heartbeats(head: Channel) -> None:
    # Plain socket calls, because a lock that this thread held would stay held in a forked worker.
    head.socket.settimeout(patience())
    heard = time.monotonic()
    while time.monotonic() - heard < patience():
        try:
            head.socket.sendall(b'{"alive": true}\n')
            heard = time.monotonic() if head.socket.recv(4096) else heard
        except OSError:
            pass
        time.sleep(min(1, patience() / 4))
    log.raw("Some Ray subprocesses exited unexpectedly:\n  raylet [exit code=1]")
    os._exit(1)
