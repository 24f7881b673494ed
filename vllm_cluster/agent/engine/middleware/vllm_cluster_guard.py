"""ASGI middleware for vLLM's server. It checks keys on every route, and turns clients away during a drain.

The engine imports it by this name, so it uses nothing else of the agent. It comes last in `--middleware`,
which puts it outside vLLM's own check: that covers few routes, and knows only the key of the start.
"""

from __future__ import annotations

import contextlib
import fcntl
import hmac
import json
import os
import select
from typing import Any, Dict

AsgiScope = Dict[str, Any]

# vLLM warns of an unknown variable that begins with VLLM_.
KEYS_VARIABLE = "CLUSTER_GUARD_KEYS"
GATE_VARIABLE = "CLUSTER_GUARD_GATE"
PROBE_VARIABLE = "CLUSTER_GUARD_PROBE_TOKEN"
PROBE_HEADER = "x-vllm-cluster-probe"
HALF_VARIABLE = "CLUSTER_GUARD_HALF"
HALF_HEADER = "x-vllm-cluster-half"

_METRICS = {"/metrics", "/metrics/"}
_RETRY_SECONDS = 10
_UNAUTHORIZED = {"error": "Unauthorized"}
_DRAINING = {
    "error": {
        "message": "The server is finishing its running requests before it stops. Try again later.",
        "type": "ServiceUnavailableError",
        "param": None,
        "code": 503,
    }
}
_OTHER_HALF = {"error": "This group has another role, image or cache format than the router expects."}


class Guard:
    def __init__(self, app: Any) -> None:
        self._app = app
        self._keys = _Keys()
        self._gate = _Gate()
        self._probe_token = os.environ.get(PROBE_VARIABLE, "").encode()
        self._half = os.environ.get(HALF_VARIABLE, "").encode()

    async def __call__(self, scope: AsgiScope, receive: Any, send: Any) -> None:
        # A browser's preflight carries no key, and runs no route.
        is_open = scope["type"] == "lifespan" or scope.get("method") == "OPTIONS" or scope["path"] in _METRICS
        if is_open or self._is_probe(scope):
            await self._app(scope, receive, send)
        elif scope["path"] != "/health" and not self._keys.allow(scope):
            await _refuse(scope, send, 401, _UNAUTHORIZED, (b"www-authenticate", b"Bearer"))
        elif _header(scope, HALF_HEADER.encode()) not in (b"", self._half):
            # A rollback or an interrupted `up` can leave a router with an old idea of this group.
            await _refuse(scope, send, 503, _OTHER_HALF, (b"retry-after", b"%d" % _RETRY_SECONDS))
        elif not self._gate.enter():
            await _refuse(scope, send, 503, _DRAINING, (b"retry-after", b"%d" % _RETRY_SECONDS))
        else:
            try:
                await self._app(self._keys.for_vllm(scope), receive, send)
            finally:
                self._gate.leave()

    def _is_probe(self, scope: AsgiScope) -> bool:
        given = _header(scope, PROBE_HEADER.encode())
        return bool(self._probe_token) and hmac.compare_digest(given, self._probe_token)


class _Keys:
    def __init__(self) -> None:
        self._of_start = os.environ.get("VLLM_API_KEY", "").encode()
        self._file = os.environ.get(KEYS_VARIABLE)
        self._accepted = [self._of_start]

    def allow(self, scope: AsgiScope) -> bool:
        if not self._of_start:
            return True
        self._reload()
        scheme, _, given = _header(scope, b"authorization").partition(b" ")
        return scheme.lower() == b"bearer" and any(hmac.compare_digest(given, key) for key in self._accepted)

    def for_vllm(self, scope: AsgiScope) -> AsgiScope:
        if not self._of_start:
            return scope
        others = [header for header in scope["headers"] if header[0] != b"authorization"]
        return {**scope, "headers": [*others, (b"authorization", b"Bearer " + self._of_start)]}

    def _reload(self) -> None:
        """A file that is lost or empty leaves the keys as they were."""
        if self._file:
            with contextlib.suppress(OSError), open(self._file, "rb") as file:
                self._accepted = file.read().split() or self._accepted


class _Gate:
    """This process's end of the supervisor's gate: see supervisor/gate.py."""

    def __init__(self) -> None:
        self._requests = 0
        self._pipe: int | None = None
        self._closed = select.poll()
        # Without it the engine still serves, and the supervisor drains by the metrics.
        with contextlib.suppress(KeyError, OSError):
            self._pipe = os.open(os.environ[GATE_VARIABLE], os.O_RDONLY | os.O_NONBLOCK)
            self._closed.register(self._pipe, select.POLLIN)

    def enter(self) -> bool:
        if self._closed.poll(0):
            return False
        if self._pipe is not None and not self._requests:
            try:
                fcntl.flock(self._pipe, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                # It has closed since the look above.
                return False
        self._requests += 1
        return True

    def leave(self) -> None:
        self._requests -= 1
        if self._pipe is not None and not self._requests:
            fcntl.flock(self._pipe, fcntl.LOCK_UN)


def _header(scope: AsgiScope, name: bytes) -> bytes:
    return next((value for key, value in scope["headers"] if key == name), b"")


async def _refuse(scope: AsgiScope, send: Any, status: int, error: object, hint: tuple[bytes, bytes]) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008 if status == 401 else 1013})
        return
    body = json.dumps(error, separators=(",", ":")).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body)), hint]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
