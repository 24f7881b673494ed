"""The weights step, and what it records on a host."""

from __future__ import annotations

from typing import Dict

from .codec import unless_used
from .files import File
from .frozen import frozen
from .transfer import Manifest, PeerHost, Proxy, Stamp

Stamps = Dict[str, Stamp]


@frozen
class Origin:
    repo: str
    revision: str | None = unless_used(None)

    def __str__(self) -> str:
        return f"{self.repo} at {self.revision}" if self.revision else self.repo


@frozen
class Download:
    origin: Origin
    hub: str
    endpoint: str | None
    image: str
    proxy: Proxy | None


@frozen
class Host(PeerHost):
    path: str
    mounts: dict[str, str]
    """The container's: sources by target."""
    adapters: dict[str, str] | None = unless_used(None)
    """Their folders on this host, by name."""


@frozen
class Adapter:
    name: str
    in_container: str
    download: Download | None


@frozen
class Request:
    in_container: str
    hosts: list[Host]
    download: Download | None = None
    from_host: str | None = None
    overwrite: bool = False
    encrypt: bool = False
    adapters: tuple[Adapter, ...] = unless_used(())


@frozen
class Contents:
    path: str
    files: Manifest
    dangling: list[str]
    problems: list[str]
    hidden: dict[str, str]
    """Each link that the container could not follow, with the file that it leads to."""
    origin: Origin | None


@frozen
class Checksums:
    stamp: Stamp
    """From before the file was read."""
    sums: str


# In the model's folder, once this program has downloaded into it.
ORIGIN = File(".vllm-cluster-source.json", Origin)
