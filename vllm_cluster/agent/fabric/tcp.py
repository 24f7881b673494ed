"""A TCP test that needs no tool on the hosts."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..host.hangup import on_hangup
from ..report import Refusal

# One stream is held to one core, and to one member of a bond.
_STREAMS = 8
_SECONDS = 2
_PATIENCE_SECONDS = 15
_CHUNK_BYTES = 1024 * 1024


class Receiver:
    def __init__(self, address: str) -> None:
        self._listener = socket.socket()
        self._listener.bind((address, 0))
        self._listener.listen(_STREAMS)
        self.number: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def end(self) -> None:
        # Closing alone would leave it listening while its thread is in accept().
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            for _ in range(_STREAMS):
                threading.Thread(target=_discard, args=(self._listener.accept()[0],), daemon=True).start()


def send(source: str, address: str, number: int) -> float:
    """Gbit/s, up to the moment at which the receiver has read the last byte."""
    abandoned, began = threading.Event(), time.monotonic()
    stream = partial(_stream, source, (address, number), began + _SECONDS, abandoned)
    try:
        with on_hangup(abandoned.set), ThreadPoolExecutor(_STREAMS) as pool:
            sent = sum(future.result() for future in [pool.submit(stream) for _ in range(_STREAMS)])
    except OSError as error:
        raise Refusal(
            f"TCP to {address}:{number} failed ({error.strerror or 'no answer in time'}). "
            "`vllm-cluster check` looks for a firewall and a wrong MTU."
        ) from None
    return sent * 8 / 1e9 / (time.monotonic() - began)


def _stream(source: str, target: tuple[str, int], until: float, abandoned: threading.Event) -> int:
    chunk, sent = bytes(_CHUNK_BYTES), 0
    with socket.create_connection(target, _PATIENCE_SECONDS, (source, 0)) as connection:
        while time.monotonic() < until and not abandoned.is_set():
            sent += connection.send(chunk)
        connection.shutdown(socket.SHUT_WR)
        if not abandoned.is_set():
            connection.recv(1)
    return sent


def _discard(connection: socket.socket) -> None:
    buffer = bytearray(_CHUNK_BYTES)
    with connection, contextlib.suppress(OSError):
        while connection.recv_into(buffer):
            pass
