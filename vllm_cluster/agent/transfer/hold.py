"""Keeps a step's lock across its calls."""

from __future__ import annotations

import contextlib

from ..folder import Folder

_held = contextlib.ExitStack()
descriptors: list[int] = []
"""For a child that may outlive the session, and must keep the lock until it ends."""


def lock(folder: str, name: str) -> None:
    """Held until the session ends."""
    descriptors.append(_held.enter_context(Folder(folder).lock(name)))
