"""The connection between a worker's supervisor and the head's: lines of JSON, each signed."""

from __future__ import annotations

import contextlib
import hmac
import json
import os
import socket
import threading
import time
from typing import Any

HEARTBEAT_SECONDS = 1
SILENCE_SECONDS = 10
HANDSHAKE_SECONDS = 3
_MAX_LINE_BYTES = 64 * 1024
_NONCE_BYTES = 16


class Link:
    """Raises OSError for anything that is not the other end speaking correctly."""

    def __init__(self, connection: socket.socket, token: str, side: str) -> None:
        """Each key holds both ends' nonces and the direction, so nothing can be replayed or reflected."""
        self._socket = connection
        self._buffer = b""
        self._sent = self._received = 0
        self._told: dict[str, Any] | None = None
        self._telling = threading.Lock()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        mine = os.urandom(_NONCE_BYTES).hex().encode()
        connection.sendall(mine + b"\n")
        theirs = self._line(HANDSHAKE_SECONDS)
        other = "worker" if side == "head" else "head"
        self._send_key = _sign(token.encode(), b" ".join([side.encode(), mine, theirs]))
        self._receive_key = _sign(token.encode(), b" ".join([other.encode(), theirs, mine]))

    def send(self, message: dict[str, Any]) -> None:
        body = json.dumps(message).encode()
        self._sent += 1
        self._socket.sendall(_sign(self._send_key, b"%d %s" % (self._sent, body)) + b" " + body + b"\n")

    def keep_told(self, message: dict[str, Any]) -> None:
        """Send on a change, and from then on as the heartbeat. A failure shows in `receive`."""
        is_first, is_new = self._told is None, message != self._told
        self._told = message
        if is_new:
            self._tell()
        if is_first:
            threading.Thread(target=self._beat, daemon=True).start()

    def receive(self, seconds: float = SILENCE_SECONDS) -> dict[str, Any]:
        signature, _, body = self._line(seconds).partition(b" ")
        self._received += 1
        if not hmac.compare_digest(signature, _sign(self._receive_key, b"%d %s" % (self._received, body))):
            raise ConnectionError("wrong token")
        return dict(json.loads(body))

    def close(self) -> None:
        hang_up(self._socket)

    def _beat(self) -> None:
        """Apart from the supervisor's loop, which waits for its disk: a slow disk is no lost host."""
        time.sleep(HEARTBEAT_SECONDS)
        while self._tell():
            time.sleep(HEARTBEAT_SECONDS)

    def _tell(self) -> bool:
        try:
            with self._telling:
                self.send(self._told or {})
        except OSError:
            self.close()
            return False
        return True

    def _line(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while b"\n" not in self._buffer:
            self._socket.settimeout(max(0.001, deadline - time.monotonic()))
            data = self._socket.recv(4096)
            if not data or len(self._buffer) > _MAX_LINE_BYTES or time.monotonic() > deadline + 1:
                raise ConnectionError("closed")
            self._buffer += data
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line


def hang_up(connection: socket.socket) -> None:
    """Wakes the thread that reads it, which then closes it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _sign(key: bytes, data: bytes) -> bytes:
    return hmac.new(key, data, "sha256").hexdigest().encode()
