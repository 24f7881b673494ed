"""What the user says on the command line, over what the files say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    hosts: Sequence[str] = ()
    platform: str | None = None
    image: str | None = None
    model: str | None = None
    parallel: Mapping[str, int] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    """Shell variables, placeholders and a recipe's defaults, by name."""
    variant: str | None = None
    features: Sequence[str] = ()
    hardware: str | None = None
