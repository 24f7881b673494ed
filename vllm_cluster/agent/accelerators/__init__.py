"""Each folder here is a platform, and has an `ACCELERATOR`. Only the one that is asked for is imported."""

from __future__ import annotations

import importlib
import pkgutil

from ...contract.cards import Cards
from ..host.shell import which
from .base import Accelerator


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)


def get(name: str) -> Accelerator:
    accelerator: Accelerator = importlib.import_module(f"{__name__}.{name}").ACCELERATOR
    return accelerator


def recognise() -> str:
    """This host's platform."""
    accelerated = [name for name in names() if get(name).has_cards]
    by_tool = next((name for name in accelerated if which(get(name).tool)), None)
    return by_tool or next((name for name in accelerated if get(name).cards_on_bus()), "cpu")


def read_cards(platform: str) -> Cards:
    return get(platform).read()
