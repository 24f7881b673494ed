"""The step that installs or starts Docker."""

from __future__ import annotations

from dataclasses import dataclass

from .target import Target

INSTALL, START = "install", "start"


@dataclass(frozen=True)
class Host(Target):
    """A server, once, however many groups and routers it has."""

    folders: list[str]
    """Those of all of them."""


@dataclass(frozen=True)
class Request:
    hosts: list[Host]
