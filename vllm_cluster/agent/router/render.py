"""Writes HAProxy's config. One text serves 3.4, and the 2.6 of Debian 12."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Collection, Iterator, NamedTuple

from ...contract import metrics
from ...contract.router import CERTIFICATE_PATH, CONFIG, MOUNT, Applied, Route, Settings
from ...contract.split import PREFILL
from ..engine.middleware.vllm_cluster_guard import HALF_HEADER, PROBE_HEADER
from . import render_split
from .backends import WAIT_FOR_BODY, WEIGHT, backend, weight_variable
from .words import json_body, listing, names_model, word

# Matched whole, so no spelling of a path reaches vLLM's other routes.
PATHS = (
    "/v1/chat/completions",
    "/v1/completions",
    "/v1/responses",
    "/v1/messages",
    "/v1/messages/count_tokens",
    "/v1/embeddings",
    "/v2/embed",
    "/pooling",
    "/classify",
    "/rerank",
    "/v1/rerank",
    "/v2/rerank",
    "/score",
    "/v1/score",
    "/tokenize",
    "/detokenize",
    "/v1/audio/transcriptions",
    "/v1/audio/translations",
)
IDLE_SECONDS = 20
"""How long a client's idle connection is kept: longer than httpx and aiohttp keep theirs."""

_GLOBAL = """\
global
  uid 99
  gid 99
  fd-hard-limit 65536
  log stdout format raw daemon notice
  max-spread-checks 10ms
  ssl-default-bind-options ssl-min-ver TLSv1.2
  # `model` may come last, so a body must fit in a buffer.
.if version_atleast(3.4)
  tune.bufsize 262144
  tune.bufsize.large 67108864
.else
  tune.bufsize 1048576
.endif
"""
_DEFAULTS = f"""\
defaults
  mode http
  log global
  option http-no-delay
  option abortonclose
  option idle-close-on-response
  # uvicorn closes idle connections, which would race with the next request.
  option http-server-close
  option forwardfor
  timeout connect 2s
  timeout http-request 60s
  timeout http-keep-alive {IDLE_SECONDS}s
  timeout client 24h
  timeout server 24h
  option redispatch 1
  # Groups take a new key one after another, hence 401.
  retry-on conn-failure empty-response 401 500 502 503
  # A lost host fails a check by not connecting. A busy engine may answer late.
  option httpchk GET /health
  timeout check 30s
  option srvtcpka
  srvtcpka-idle 2s
  srvtcpka-intvl 1s
  srvtcpka-cnt 3
  option clitcpka
  clitcpka-idle 60s
  default-server check inter 1s fall 2 rise 1 tcp-ut 5s init-addr libc,none
  # A failed check is confirmed sooner, and a group that serves again is found sooner.
  default-server fastinter 500ms downinter 250ms
  # Or the retries of one request could all go to replicas that have just died.
  default-server observe layer4 error-limit 1 on-error sudden-death
"""


class Pool(NamedTuple):
    """The groups that answer for the same names."""

    name: str
    models: list[str]
    routes: list[Route]


def pools(routes: list[Route]) -> list[Pool]:
    found: dict[tuple[str, ...], Pool] = {}
    for model in _models(routes):
        serving = [route for route in routes if model in route.models]
        name = f"{re.sub(r'[^A-Za-z0-9_.-]', '_', model)[:40]}:{len(found) + 1}"
        pool = found.setdefault(tuple(route.group for route in serving), Pool(f"model:{name}", [], serving))
        pool.models.append(model)
    return list(found.values())


def config(applied: Applied) -> str:
    settings = applied.settings
    sections = [
        _DEFAULTS + "\n".join(_errors()) + "\n",
        "\n".join(_frontend(applied)) + "\n",
        *(["\n".join(_metrics(applied)) + "\n"] if settings.metrics_port else []),
        *("\n".join(lines) + "\n" for lines in _backends(settings)),
    ]
    body = "\n".join(sections)
    head = "# Written by vllm-cluster. `pulumi up` undoes any edit."
    return f"{head}\n{_GLOBAL}  description {_sha256(_GLOBAL + body)[:16]}\n\n{body}"


def description(text: str) -> str:
    """By which a running HAProxy tells which config it has."""
    return text.partition("  description ")[2].partition("\n")[0]


def weights(routes: list[Route], drained: Collection[str]) -> str:
    """Names every group, since a variable outlasts a reload."""
    lines = [
        f"  setenv {weight_variable(route.group)} {WEIGHT * (route.group not in drained)}" for route in routes
    ]
    return "\n".join(["global", *lines, ""])


def pem_name(pem: str) -> str:
    """By its content, so that one rename changes the config and the certificate together."""
    return f"{CONFIG}/{_sha256(pem)[:16]}.pem"


def _frontend(applied: Applied) -> Iterator[str]:
    settings, every = applied.settings, pools(applied.settings.routes)
    tls = f" ssl crt {MOUNT}/{pem_name(applied.pem)} alpn http/1.1" if applied.pem else ""
    yield "frontend clients"
    yield f"  bind 0.0.0.0:{settings.port}{tls}"
    yield "  acl health path -m str /health"
    yield "  acl listing path -m str /v1/models"
    yield from (f"  acl known path -m str {path}" for path in PATHS)
    for pool in every:
        yield f"  http-request return status 200 if health {{ nbsrv({pool.name}) gt 0 }}"
    yield f"  http-request return {_error(503, 'No replica is ready.')} if health"
    yield f"  http-request return {_error(404, 'The router does not serve this path.')} if !known !listing"
    yield f"  http-request del-header {PROBE_HEADER}"
    yield f"  http-request del-header {HALF_HEADER}"
    yield "  http-request del-header upgrade"
    yield "  # A browser's preflight carries neither a key nor a model."
    yield "  http-request allow if METH_OPTIONS"
    yield from _keys(applied.keys)
    yield f"  http-request return {listing(_models(settings.routes))} if listing"
    yield f"  http-request return {_error(405, 'This path takes POST.')} if !METH_POST"
    yield WAIT_FOR_BODY
    yield from _routing(every)
    yield from render_split.routing(settings, _pool_names(every))
    for pool in every:
        yield f"  use_backend {pool.name} if METH_OPTIONS {{ nbsrv({pool.name}) gt 0 }}"
    yield from render_split.choices(settings)
    yield "  use_backend %[var(txn.pool)] if chosen"


def _metrics(applied: Applied) -> Iterator[str]:
    yield "frontend metrics"
    yield f"  bind 0.0.0.0:{applied.settings.metrics_port}"
    yield "  # A drain would take a scraper's idle connection for a client's."
    yield "  option httpclose"
    yield f"  http-request use-service prometheus-exporter if {{ path -m str {metrics.PATH} }}"
    if applied.certificate_end:
        sample = word(f"{metrics.CERTIFICATE_END.name} {applied.certificate_end}\n")
        page = f"status 200 content-type text/plain string {sample}"
        yield f"  http-request return {page} if {{ path -m str {CERTIFICATE_PATH} }}"
    yield "  http-request return status 404"


def _keys(keys: list[str]) -> Iterator[str]:
    if not keys:
        return
    digests = " ".join(_sha256(key).upper() for key in keys)
    yield f"  acl bearer http_auth_bearer,sha2(256),hex -m str {digests}"
    yield f"  acl x_api_key req.fhdr(x-api-key),sha2(256),hex -m str {digests}"
    refusal = _error(401, "The API key is missing or wrong.")
    yield f"  http-request return {refusal} hdr www-authenticate Bearer if !bearer !x_api_key"
    yield '  http-request set-header authorization "Bearer %[req.fhdr(x-api-key)]" if !bearer'


def _routing(every: list[Pool]) -> Iterator[str]:
    yield "  http-request set-var(txn.model) req.body,json_query('$.model')"
    yield "  acl parsed var(txn.model) -m found"
    yield "  acl chosen var(txn.pool) -m found"
    for index, pool in enumerate(every):
        for model in pool.models:
            yield f"  acl is_{index} {names_model(model)}"
            yield f"  acl names_{index} req.body -m sub -- {' '.join(map(word, _as_sent(model)))}"
        choose = f"  http-request set-var(txn.pool) str({pool.name})"
        # With one pool, a body that cannot be parsed is the engine's to judge.
        yield f"{choose} if is_{index} || !parsed" + (f" !chosen names_{index}" if every[1:] else "")
    if every:
        unknown = _error(404, "The model does not exist. /v1/models lists those that do.", "model")
        yield f"  http-request return {unknown} if !chosen parsed"
        unnamed = _error(404, "The request names no model of /v1/models, or is too large.", "model")
        yield f"  http-request return {unnamed} if !chosen"


def _as_sent(model: str) -> list[str]:
    """For what HAProxy cannot parse: a form, a wider `\\u` escape, or JSON that is nested deeply."""
    escaped = json.dumps(model)
    capitals = re.sub(
        r"\\u(\w{4})|\\\\", lambda found: f"\\u{found[1].upper()}" if found[1] else found[0], escaped
    )
    values = dict.fromkeys([json.dumps(model, ensure_ascii=False), escaped, capitals])
    in_json = [f'"model":{space}{value}' for value in values for space in ("", " ")]
    return [*in_json, f'name="model"\r\n\r\n{model}\r\n']


def _backends(settings: Settings) -> Iterator[Iterator[str]]:
    every = pools(settings.routes)
    for pool in every:
        # A decode group can answer a whole request, and a prefill group is sent none.
        yield backend(pool.name, [route for route in pool.routes if route.role != PREFILL], settings.balance)
    yield from render_split.sections(settings, _pool_names(every))


def _pool_names(every: list[Pool]) -> dict[str, str]:
    return {model: pool.name for pool in every for model in pool.models}


def _errors() -> Iterator[str]:
    unready = _error(503, "No replica of this model is ready. Try again later.")
    yield f"  http-error {_error(502, 'The replica failed before it answered. Try again.')}"
    yield f"  http-error {unready} hdr retry-after 5"
    yield f"  http-error {_error(504, 'The replica did not answer in time.')}"


def _error(status: int, message: str, param: str | None = None) -> str:
    kinds = {401: "AuthenticationError", 404: "NotFoundError", 405: "BadRequestError"}
    kind = kinds.get(status, "ServiceUnavailableError")
    error = {"message": message, "type": kind, "param": param, "code": status}
    return f"status {status} {json_body({'error': error})}"


def _models(routes: list[Route]) -> list[str]:
    return list(dict.fromkeys(model for route in routes for model in route.models))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
