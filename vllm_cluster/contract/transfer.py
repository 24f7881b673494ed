"""What it takes to copy between hosts, and to reach a hub or a registry. Images and weights share it."""

from __future__ import annotations

from typing import Dict, List, NamedTuple

from .frozen import frozen
from .target import Target

Extents = List[List[int]]
"""The [start, end] ranges of a file that are not holes."""
Stamp = List[int]
"""A file's size, and the time of its last change."""


class Entry(NamedTuple):
    """A tuple, since a manifest may list thousands. It is never stored."""

    size: int
    mode: int
    extents: Extents
    stamp: Stamp
    inode: list[int]
    """Its number and ctime. No copy keeps these, so hosts that agree on them see one file."""


Manifest = Dict[str, Entry]


@frozen
class PeerHost(Target):
    cluster_address: str


@frozen
class Peer:
    name: str
    address: str
    port: int


@frozen
class Secret:
    token: str
    key: str = ""
    certificate: str = ""


@frozen
class Proxy:
    url: str
    user: str | None
    no_proxy: list[str]
