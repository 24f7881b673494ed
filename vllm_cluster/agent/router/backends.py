"""The part of HAProxy's config that spreads requests over groups."""

from __future__ import annotations

from typing import Iterator

from ...contract.router import Route
from .words import word

WEIGHT = 100
"""Of a group that is not drained. With 1, `conversation` would share chats out unevenly."""
# Only a body that was held can be read, or sent again.
WAIT_FOR_BODY = """\
.if version_atleast(3.4)
  http-request wait-for-body time 120s use-large-buffer
.else
  http-request wait-for-body time 120s
.endif"""


def backend(name: str, routes: list[Route], balance: str) -> Iterator[str]:
    """Each server has its group's name, by which it is drained in every backend."""
    yield f"backend {name}"
    yield f"  retries {min(len(routes), 4) + 1}"
    yield from _conversations() if balance == "conversation" else ["  balance leastconn"]
    for route in routes:
        # An engine's certificate is for a name that the stack does not know.
        tls = " ssl verify none" if route.tls else ""
        weight = f'weight "${{{weight_variable(route.group)}-{WEIGHT}}}"'
        yield f"  server {route.group} {word(route.address)}:{route.port} {weight}{tls}"


def weight_variable(group: str) -> str:
    return f"WEIGHT_{group.encode().hex()}"


def _conversations() -> Iterator[str]:
    """A chat is known by its first message after the system's, which every turn repeats."""
    yield "  acl system req.body,json_query('$.messages[0].role') -m str system developer"
    for index, condition in ((0, "!system"), (1, "system")):
        for text in ("content", "content[0].text"):
            found = f"req.body,json_query('$.messages[{index}].{text}'),sha1,hex"
            yield f"  http-request set-var(txn.chat) {found} if {condition}"
    yield "  balance hash var(txn.chat)"
    yield "  hash-type consistent"
    yield "  hash-balance-factor 150"
