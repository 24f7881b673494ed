"""The metrics port. It has one thread and answers in turn, so no client can make the supervisor grow."""

from __future__ import annotations

import contextlib
import socket
import socketserver
import time
from http.server import BaseHTTPRequestHandler
from typing import Callable, Tuple

from ...contract.metrics import PATH
from .text import CONTENT_TYPE

Address = Tuple[str, int]
_LOOK_SECONDS = 1


def serve(
    wanted: Callable[[], Address | None], page: Callable[[], str | None], note: Callable[[str], None]
) -> None:
    """Follows the `wanted` address, and keeps trying one that is taken. It ends when that is None."""
    said = ""
    for address in iter(wanted, None):
        try:
            server = _Server(address, page)
        except OSError as error:
            problem = f"no metrics on {address[0]}:{address[1]} ({error.strerror}). Set serve.metricsPort"
            if problem != said:
                note(problem)
            said = problem
            time.sleep(_LOOK_SECONDS)
            continue
        with server:
            said = ""
            while wanted() == address:
                server.handle_request()


class _Server(socketserver.TCPServer):
    """Not an HTTPServer, which asks DNS for its own name."""

    allow_reuse_address = True
    timeout = _LOOK_SECONDS

    def __init__(self, address: Address, page: Callable[[], str | None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.page = page
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 2

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != PATH:
            self.send_error(404, f"The metrics are at {PATH}")
            return
        page = self.server.page()
        if page is None:
            self.send_error(503, "The supervisor is stuck, so its metrics are out of date")
            return
        body = page.encode(errors="replace")
        self.send_response(200)
        self.send_header("Content-Type", CONTENT_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape would fill Docker's log."""
