"""What the user says on the command line, over what the files say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .hardware import Hardware, named_in, of_image, only

SIZES = ("tensor", "pipeline", "data")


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
    launches: Sequence[int] = ()
    """By their numbers on the page, from 1."""

    @cached_property
    def cards(self) -> Hardware:
        return named_in((self.hardware or "").replace("_", " "))

    @cached_property
    def wanted(self) -> Hardware:
        """The user's cards, as far as all options show them."""
        return of_image(self.image or "").refined(self.cards).refined(only(self.platform))
