"""Requests to the engine's own endpoint, on the head. They never go through a proxy."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import socket
import ssl
from typing import Any, Dict, Iterable, Iterator

from ...contract.addresses import bracketed
from ...contract.launch import Flags, Model
from . import pooling
from .middleware.vllm_cluster_guard import PROBE_HEADER
from .vllm_versions import lacks

OpenAiJson = Dict[str, Any]
VERIFY_TOKENS = 8
_SAMPLE = re.compile(r"^vllm:(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)


class EngineError(Exception):
    pass


class Busy(EngineError):
    """The server is healthy, and sheds load."""


class Api:
    def __init__(
        self,
        flags: Flags,
        key: str | None,
        vllm: str | None = None,
        probe_token: str = "",
        model: Model | None = None,
    ) -> None:
        self.model = flags["served-model-name"]
        self.ranks: int = flags.get("data-parallel-size", 1)
        self._adapters = [adapter.name for adapter in model.adapters] if model else []
        self._pooling = pooling.PROBES.get(model.task) if model else None
        self._trained = flags.get("load-format") != "dummy"
        self.generates = self._pooling is None
        self.result = self._pooling.result if self._pooling else "completion"
        """What a message calls the answer to a probe."""
        self.reaches_ranks = self.ranks == 1 or (self.generates and not lacks(vllm, "rank-header"))
        """Whether a request goes to the rank that it names."""
        host: str = flags["host"]
        self._address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), flags["port"]
        self._tls = "ssl-certfile" in flags
        self._headers = {
            "Content-Type": "application/json",
            **({"Authorization": f"Bearer {key}"} if key else {}),
            **({PROBE_HEADER: probe_token} if probe_token else {}),
        }
        self._open: set[socket.socket] = set()

    @property
    def origin(self) -> str:
        host, port = self._address
        return f"{'https' if self._tls else 'http'}://{bracketed(host)}:{port}"

    def name_of(self, rank: int) -> str:
        """For a message about a request to this rank, which must not send anyone to the wrong host."""
        return f"rank {rank}" if self.reaches_ranks else "a rank"

    def healthy(self, for_clients: bool = False) -> bool:
        headers = {PROBE_HEADER: ""} if for_clients else {}
        with contextlib.suppress(EngineError), self._request("GET", "/health", None, headers, timeout=5):
            return True
        return False

    def metrics(self, timeout: float = 5) -> dict[str, dict[int, float]]:
        with self._request("GET", "/metrics", timeout=timeout) as response:
            return parse_metrics(response.read().decode(errors="replace"))

    def verify(self, rank: int, timeout: float | None = None) -> None:
        """Probes the model, and each of its adapters."""
        self.probe(rank, VERIFY_TOKENS, timeout)
        for name in self._adapters:
            try:
                self.probe(rank, VERIFY_TOKENS, timeout, name)
            except EngineError as error:
                raise type(error)(f"with the adapter `{name}`, {error}") from None

    def probe(self, rank: int, tokens: int, timeout: float | None = None, adapter: str = "") -> None:
        """Raises EngineError unless the model does its task. Only one that generates is asked for tokens."""
        if self._pooling is None:
            self.complete(rank, tokens, timeout, adapter)
            return
        body = json.dumps({"model": adapter or self.model, **self._pooling.body})
        with self._request("POST", self._pooling.path, body, timeout=timeout) as response:
            fault = pooling.fault_in(json.load(response), self._pooling, self._trained)
        if fault:
            raise EngineError(fault)

    def complete(self, rank: int, tokens: int, timeout: float | None = None, adapter: str = "") -> None:
        """Raises EngineError unless that many tokens are streamed back."""
        body = {"prompt": "1, 2, 3,", "max_tokens": tokens, "ignore_eos": True, "temperature": 0}
        body["model"] = adapter or self.model
        headers = {"X-data-parallel-rank": str(rank)} if self.ranks > 1 else {}
        events = list(self.stream("/v1/completions", body, headers, timeout))
        received = max([0, *(event["usage"]["completion_tokens"] for event in events if event.get("usage"))])
        if received < tokens:
            raise EngineError(f"it streamed {received} of {tokens} tokens")

    def stream(
        self, path: str, body: OpenAiJson, headers: dict[str, str], timeout: float | None
    ) -> Iterator[OpenAiJson]:
        body = {"model": self.model, "stream": True, "stream_options": {"include_usage": True}, **body}
        with self._request("POST", path, json.dumps(body), headers, timeout) as response:
            yield from _events(response)

    def abandon(self) -> None:
        """Wake every request that is still waiting."""
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def _request(
        self,
        method: str,
        path: str,
        body: str | None = None,
        headers: dict[str, str] | None = None,
        timeout: float | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        connection = self._connection(timeout)
        opened = None
        try:
            connection.connect()
            opened = connection.sock
            self._open.add(opened)
            connection.request(method, path, body, {**self._headers, **(headers or {})})
            response = connection.getresponse()
            if response.status != 200:
                shed = method == "POST" and response.status in (429, 503) and self.healthy()
                raise (Busy if shed else EngineError)(
                    f"HTTP {response.status}: {response.read(300).decode(errors='replace')}"
                )
            yield response
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise EngineError(str(error) or type(error).__name__) from None
        finally:
            self._open.discard(opened)
            connection.close()

    def _connection(self, timeout: float | None) -> http.client.HTTPConnection:
        if not self._tls:
            return http.client.HTTPConnection(*self._address, timeout=timeout)
        # The certificate is for the public name, and this connection never leaves the host.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        return http.client.HTTPSConnection(*self._address, timeout=timeout, context=context)


def parse_metrics(text: str) -> dict[str, dict[int, float]]:
    """vLLM's samples by name, then by data-parallel rank."""
    metrics: dict[str, dict[int, float]] = {}
    for name, labels, value in _SAMPLE.findall(text):
        engine = re.search(r'\bengine="(\d+)"', labels)
        rank = int(engine.group(1)) if engine else 0
        by_rank = metrics.setdefault(name, {})
        by_rank[rank] = by_rank.get(rank, 0) + float(value)
    return metrics


def total(metrics: dict[str, dict[int, float]], *names: str) -> float:
    return sum(sum(metrics.get(name, {}).values()) for name in names)


def _events(lines: Iterable[bytes]) -> Iterator[OpenAiJson]:
    for line in lines:
        if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
            event = json.loads(line[5:])
            if "error" in event:
                raise EngineError(json.dumps(event["error"])[:300])
            yield event
