"""The OpenAI-compatible HTTP server."""

import contextlib
import itertools
import json
import os
import select
import socketserver
import time
import zlib
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from string import Template
from typing import Any

from . import kv_transfer, log, lora, pooling, weights
from .layout import Layout
from .metrics import metrics
from .middleware import Message, Middleware, Scope
from .recording import recording
from .scheduler import Replica, StepTimeoutError
from .settings import VERSION, since

WORDS = ("The", " capital", " of", " France", " is", " Paris", ".")


class RefusedError(Exception):
    """Carries an HTTP status and a message."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2048

    def __init__(self, layout: Layout, context: int, replicas: list[Replica]) -> None:
        self.names: list[str] = layout.options.get("served_model_name", [layout.model])
        self.root, self.context, self.replicas = layout.model, context, replicas
        self.task, self.adapters = weights.task_of(layout), lora.load_adapters(layout)
        self.width = weights.document(layout.model, "config.json").get("hidden_size", 0)
        variable = [os.environ["VLLM_API_KEY"]] if os.environ.get("VLLM_API_KEY") else []
        keys = layout.options.get("api_key", variable)
        self.keys: list[str] = [keys] if isinstance(keys, str) else keys
        self.request_log = None if layout.options.get("disable_log_requests") else recording()["requestLog"]
        self.middleware = Middleware(layout.options.get("middleware", []))
        self.kv = kv_transfer.Connector(layout)
        super().__init__((layout.options.get("host", "0.0.0.0"), layout.options["port"]), Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up, or fails the TLS handshake, is not worth a traceback."""


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in self.headers.items()]
        scope = {
            "type": "http",
            "method": self.command,
            "path": self.path.partition("?")[0],
            "headers": headers,
        }
        for message in self.server.middleware.handle(scope, lambda scope: self._answer(scope, body)):
            self._send(message)

    def _send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.send_response(message["status"])
            for name, value in message["headers"]:
                self.send_header(name.decode(), value.decode())
            if b"content-length" not in dict(message["headers"]):
                self.send_header("Connection", "close")
            self.end_headers()
        else:
            self.wfile.write(message["body"])

    def _answer(self, scope: Scope, body: bytes) -> None:
        path, bearers = scope["path"], [f"Bearer {key}".encode() for key in self.server.keys]
        if path.startswith("/v1") and bearers and dict(scope["headers"]).get(b"authorization") not in bearers:
            self._reply(401, {"error": "Unauthorized"})
            return
        try:
            self._route(path, body)
        except RefusedError as refusal:
            self._reply(refusal.args[0], _error(*refusal.args))

    def do_POST(self) -> None:
        self.do_GET()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        host, port = self.client_address[:2]
        log.raw(f'INFO:     {host}:{port} - "{self.requestline}" {int(code)} {HTTPStatus(int(code)).phrase}')

    def _route(self, path: str, body: bytes) -> None:
        server = self.server
        match self.command, path:
            case _, "/health" | "/ping":
                self._reply(200, "")
            case "GET", "/version":
                self._reply(200, {"version": VERSION})
            case "GET", "/metrics":
                self._reply(
                    200, metrics(server.replicas, server.names[0]) + server.kv.metrics(server.names[0])
                )
            case "GET", "/v1/models":
                card = {
                    "object": "model",
                    "owned_by": "vllm",
                    "root": server.root,
                    "max_model_len": server.context,
                }
                cards = [{"id": name, **card} for name in server.names]
                of_adapter = card | {"parent": server.names[0], "max_model_len": None}
                cards += [{"id": name, **of_adapter, "root": root} for name, root in server.adapters.items()]
                self._reply(200, {"object": "list", "data": cards})
            case "POST", _ if path in pooling.ROUTES.get(server.task, ()):
                self._pool(path, body)
            case "POST", "/v1/completions" | "/v1/chat/completions" | "/invocations" if (
                server.task == "generate"
            ):
                self._complete(path, body)
            case _:
                self._reply(404, {"detail": "Not Found"})

    def _complete(self, path: str, body: bytes) -> None:
        try:
            request = dict(json.loads(body))
            chat = "chat" in path or (path == "/invocations" and "messages" in request)
            prompt = str(request["messages"][-1]["content"] if chat else request["prompt"])
            limit = int(request.get("max_completion_tokens") or request.get("max_tokens") or 16)
        except (ValueError, LookupError, TypeError) as error:
            raise RefusedError(400, f"Invalid request: {error!r}") from error
        model = self._model(request)
        asked = len(prompt.split())
        if asked + limit > self.server.context:
            raise RefusedError(400, f"This model's maximum context length is {self.server.context} tokens.")

        envelope = {"id": f"cmpl-{os.urandom(8).hex()}", "created": int(time.time()), "model": model}
        if self.server.request_log:
            fields = {"id": envelope["id"], "prompt": repr(prompt), "time": time.strftime("%m-%d %H:%M:%S")}
            token_ids = [zlib.crc32(word.encode()) % 50000 for word in prompt.split()]
            log.raw(Template(self.server.request_log).substitute(fields, tokens=token_ids))
        usage = {"prompt_tokens": asked, "completion_tokens": limit, "total_tokens": asked + limit}
        replica = self._replica()
        if not self.server.kv.fetch(request, asked, replica.counts):
            raise RefusedError(500, "Internal server error")
        with contextlib.closing(replica.generate(prompt, limit, self._watch_client)) as tokens:
            words = (WORDS[token % len(WORDS)] for token in tokens)
            if request.get("stream"):
                envelope["object"] = "chat.completion.chunk" if chat else "text_completion"
                wants_usage = (request.get("stream_options") or {}).get("include_usage")
                self._stream(envelope, _events(words, chat, limit, usage if wants_usage else None))
                return
            try:
                text = "".join(words)
            except StepTimeoutError as error:
                raise RefusedError(500, "EngineCore encountered an issue.") from error
        envelope["object"] = "chat.completion" if chat else "text_completion"
        content = {"message": {"role": "assistant", "content": text}} if chat else {"text": text}
        envelope |= self.server.kv.offer(request, asked, self.server.replicas.index(replica))
        self._reply(200, {**envelope, **_choice(content, "length"), "usage": usage})

    def _pool(self, path: str, body: bytes) -> None:
        server = self.server
        try:
            request = dict(json.loads(body))
            texts = pooling.texts_of(path, request)
            answer = pooling.answer(path, request, self._model(request), server.width)
        except (ValueError, LookupError, TypeError) as error:
            raise RefusedError(400, f"Invalid request: {error!r}") from error
        if any(len(text.split()) > server.context for text in texts):
            raise RefusedError(400, f"This model's maximum context length is {server.context} tokens.")
        # These routes ignore X-data-parallel-rank, and each text is placed by itself.
        emptiest_first = sorted(server.replicas, key=lambda replica: replica.load)
        for text, replica in zip(texts, itertools.cycle(emptiest_first)):
            try:
                list(replica.generate(text, 0, self._watch_client))
            except StepTimeoutError as error:
                raise RefusedError(500, "EngineCore encountered an issue.") from error
        self._reply(200, answer)

    def _model(self, request: dict[str, Any]) -> str:
        model: str = request.get("model") or self.server.names[0]
        if model not in [*self.server.names, *self.server.adapters]:
            raise RefusedError(404, f"The model `{model}` does not exist.")
        return model

    def _replica(self) -> Replica:
        replicas = self.server.replicas
        rank = self.headers.get("X-data-parallel-rank", "") if since("0.11.1") else ""
        if not rank.isdigit():
            return min(replicas, key=lambda replica: replica.load)
        if int(rank) >= len(replicas):
            raise RefusedError(400, f"data_parallel_rank {rank} is out of range [0, {len(replicas)}).")
        return replicas[int(rank)]

    def _watch_client(self) -> None:
        poller = select.poll()
        poller.register(self.connection, select.POLLRDHUP)
        if poller.poll(0):
            raise ConnectionAbortedError

    def _reply(self, status: int, content: object) -> None:
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if isinstance(content, str) else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, envelope: dict[str, Any], events: Iterator[dict[str, Any]]) -> None:
        def send(data: str) -> None:
            chunk = f"data: {data}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        try:
            for event in events:
                send(json.dumps(envelope | event))
        except StepTimeoutError:
            send(json.dumps(_error(500, "EngineCore encountered an issue.")))
        send("[DONE]")
        self.wfile.write(b"0\r\n\r\n")


def _events(words: Iterator[str], chat: bool, limit: int, usage: object) -> Iterator[dict[str, Any]]:
    for number, word in enumerate(words, 1):
        if chat and number == 1:
            yield _choice({"delta": {"role": "assistant", "content": ""}}, None)
        content = {"delta": {"content": word}} if chat else {"text": word}
        yield _choice(content, "length" if number == limit else None)
    if usage:
        yield {"choices": [], "usage": usage}


def _choice(content: dict[str, Any], finish: str | None) -> dict[str, Any]:
    return {"choices": [{"index": 0, **content, "logprobs": None, "finish_reason": finish}]}


def _error(status: int, message: str) -> dict[str, Any]:
    kind = HTTPStatus(status).phrase.replace(" ", "").removesuffix("Error") + "Error"
    return {"error": {"message": message, "type": kind, "param": None, "code": status}}
