"""Variables whose values are in no launch, and so in no digest."""

from __future__ import annotations

from .frozen import frozen

# Stands for the value in a spec and a launch.
SECRET = "<secret Output>"


@frozen
class SecretVariables:
    revision: str
    values: dict[str, str]
