"""HAProxy's config for a model that is split into prefill and decode.

A request goes from HAProxy to smg, and smg sends both its halves back to HAProxy, which picks the groups. So
these are checked, drained and retried as any others, and smg needs no key. The request's pairing is chosen
once, and travels in a header: its halves cannot reach two versions, even if a reload comes between them.
"""

from __future__ import annotations

from typing import Iterator

from ...contract.router import Route, Settings
from ...contract.split import DECODE, PREFILL, Split, half
from ..engine.middleware.vllm_cluster_guard import HALF_HEADER
from .backends import WAIT_FOR_BODY, backend
from .words import listing, names_model, word

# smg passes on no other header of ours than one that begins with x-request-id-.
_PREFIX = "x-request-id-vllm-cluster-"
PAIRING_HEADER = f"{_PREFIX}pairing"
GROUP_HEADERS = {PREFILL: f"{_PREFIX}prefill", DECODE: f"{_PREFIX}decode"}
"""With these the probe names its two groups."""
# No group has a colon in its name.
SMG_SERVER, BACKUP_SERVER = "to:smg", "to:decoders"

# smg changes the sampling defaults of /v1/responses. It refuses token ids, and has one handover for a whole
# list of prompts. The decode groups answer those alone.
_CHATS, _COMPLETIONS = "/v1/chat/completions /v1/messages", "/v1/completions"
_ONE_TEXT = r'"prompt"\s*:\s*"'


def routing(settings: Settings, pools: dict[str, str]) -> Iterator[str]:
    """The clients' frontend's rules, once it has read the model. `pools` has each model's usual backend."""
    if not settings.splits:
        return
    yield f"  http-request del-header {_PREFIX} -m beg"
    yield f"  acl chat path -m str {_CHATS}"
    yield f"  acl completion path -m str {_COMPLETIONS}"
    yield f"  acl one_text req.body -m reg {word(_ONE_TEXT)}"
    yield "  acl drawn var(txn.pairing) -m found"
    yield "  acl lot_is_spent var(txn.lot) -m int lt 0"
    for split in settings.splits:
        if split.model in pools:
            yield from _draw(split, _pairings(split, settings), pools[split.model])


def choices(settings: Settings) -> Iterator[str]:
    """Without a prefill group of its pairing, a request is left to the usual backend."""
    for split in settings.splits:
        for pairing in _pairings(split, settings):
            drawn = f"{{ var(txn.pairing) -m str {pairing} }}"
            ready = f"{{ nbsrv({_backend_of(split, PREFILL, pairing)}) gt 0 }}"
            yield f"  use_backend {split.program} if is_{split.program} {drawn} {ready}"


def sections(settings: Settings, pools: dict[str, str]) -> Iterator[Iterator[str]]:
    for split in settings.splits:
        yield _to_smg(split)
        yield _backup(split, pools.get(split.model))
        for role in (PREFILL, DECODE):
            yield _from_smg(split, role)
            for pairing, routes in _pairings(split, settings).items():
                own = [route for route in routes if route.role == role]
                yield _to_groups(split, role, pairing, own, settings.balance)


def _pairings(split: Split, settings: Settings) -> dict[str, list[Route]]:
    """More than one only while an update is unfinished."""
    found: dict[str, list[Route]] = {}
    for route in settings.routes:
        if route.role and route.models[0] == split.model:
            found.setdefault(route.pairing, []).append(route)
    return found


def _draw(split: Split, pairings: dict[str, list[Route]], pool: str) -> Iterator[str]:
    """By lot among the groups that answer, so that the first new pair does not get all the load."""
    own = f"is_{split.program}"
    yield f"  acl {own} {names_model(split.model)}"
    yield f"  http-request set-var(txn.count) nbsrv({pool}) if {own}"
    yield f"  http-request set-var(txn.lot) rand,mod(txn.count) if {own} chat || {own} completion one_text"
    for pairing in pairings:
        yield f"  http-request set-var(txn.count) nbsrv({_backend_of(split, DECODE, pairing)}) if {own}"
        yield f"  http-request set-var(txn.lot) var(txn.lot),sub(txn.count) if {own}"
        yield f"  http-request set-var(txn.pairing) str({pairing}) if {own} !drawn lot_is_spent"


def _to_smg(split: Split) -> Iterator[str]:
    yield f"backend {split.program}"
    yield "  # Unlike a `backup` server, the second also gets what the first has just failed."
    yield "  balance first"
    yield "  retries 1"
    yield "  option httpchk GET /readiness"
    yield f"  http-request set-header {PAIRING_HEADER} %[var(txn.pairing)]"
    yield f"  server {SMG_SERVER} 127.0.0.1:{split.port}"
    yield f"  server {BACKUP_SERVER} 127.0.0.1:{split.backup_port}"


def _backup(split: Split, pool: str | None) -> Iterator[str]:
    yield from _listener(split, "backup", split.backup_port)
    yield from [f"  default_backend {pool}"] if pool else []


def _from_smg(split: Split, role: str) -> Iterator[str]:
    yield from _listener(split, role, split.port_of(role))
    yield f"  use_backend {_backend_of(split, role, f'%[req.hdr({PAIRING_HEADER})]')}"


def _listener(split: Split, name: str, port: int) -> Iterator[str]:
    yield f"frontend {split.program}:{name}"
    yield f"  bind 127.0.0.1:{port}"
    yield "  # A drain would wait for an idle connection."
    yield "  option httpclose"
    yield f"  http-request return {listing([split.model])} if METH_GET"
    yield f"  http-request return status 404 unless {{ path -m str {_CHATS} {_COMPLETIONS} }}"
    yield WAIT_FOR_BODY


def _to_groups(split: Split, role: str, pairing: str, routes: list[Route], balance: str) -> Iterator[str]:
    yield from backend(_backend_of(split, role, pairing), routes, balance)
    yield "  option httpchk"
    yield f"  http-check send meth GET uri /health hdr {HALF_HEADER} {half(role, pairing)}"
    yield f"  http-request set-header {HALF_HEADER} {half(role, pairing)}"
    for route in routes:
        yield f"  use-server {route.group} if {{ req.hdr({GROUP_HEADERS[role]}) -m str {route.group} }}"


def _backend_of(split: Split, role: str, pairing: str) -> str:
    return f"{split.program}:{half(role, pairing)}"
