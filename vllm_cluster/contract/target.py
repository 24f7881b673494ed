"""How a step finds a host."""

from __future__ import annotations

from .codec import unless_used
from .frozen import frozen


@frozen
class Ssh:
    """What the stack says. OpenSSH's own configuration gives the rest."""

    address: str
    user: str | None = unless_used(None)
    port: int | None = unless_used(None)
    key_file: str | None = unless_used(None)
    jump: str | None = unless_used(None)


@frozen
class Target:
    """Each step's request has a subclass, with what that step must know of a host."""

    name: str
    ssh: Ssh
    folder: str
