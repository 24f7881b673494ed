"""The images step."""

from __future__ import annotations

from .frozen import frozen
from .transfer import PeerHost, Proxy

ENGINE_KEY = "container.image"


@frozen
class Request:
    image: str
    hosts: list[PeerHost]
    archive: str | None = None
    mirror: str | None = None
    registry_user: str | None = None
    proxy: Proxy | None = None
    encrypt: bool = False


@frozen
class Image:
    id: str
    identity: str
    """The same for the same content on any host, which the id is not."""
    size: int
    env: dict[str, str]


def archive_key(image_key: str) -> str:
    """Each section of a stack file that names images has an archive of its own."""
    return f"{image_key.partition('.')[0]}.archive"
