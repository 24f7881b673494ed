"""What a stack and its plan need to know of a platform.

Each file here but base.py and connector.py is one, by its name.
"""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

from ..agent.images.tags import release_of
from .base import Platform

if TYPE_CHECKING:
    from ..spec import ClusterSpec

__all__ = ["NAMES", "Platform", "platform_called", "platform_for", "vllm_release"]

NAMES = tuple(
    module.name for module in pkgutil.iter_modules(__path__) if module.name not in ("base", "connector")
)


def platform_called(name: str) -> type[Platform]:
    kind: type[Platform] = getattr(importlib.import_module(f"{__name__}.{name}"), name.title())
    return kind


def platform_for(spec: ClusterSpec) -> Platform:
    return platform_called(spec.platform)(spec)


def vllm_release(image: str) -> str | None:
    """The version in the tag of any platform's official image."""
    return release_of(image, *filter(None, (platform_called(name).repository for name in NAMES)))
