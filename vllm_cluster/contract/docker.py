"""The step that installs or starts Docker."""

from __future__ import annotations

from .frozen import frozen
from .target import Target

INSTALL, START = "install", "start"


@frozen
class Host(Target):
    """A server, once, however many groups and routers it has."""

    folders: list[str]
    """Those of all of them."""


@frozen
class Request:
    hosts: list[Host]
