"""All that differs between nvidia, ascend and cpu when a container and its engine are planned."""

from ..spec import ClusterSpec
from .ascend import Ascend
from .base import Platform
from .nvidia import Nvidia

__all__ = ["Platform", "platform_for"]

_PLATFORMS: dict[str, type[Platform]] = {"nvidia": Nvidia, "ascend": Ascend, "cpu": Platform}


def platform_for(spec: ClusterSpec) -> Platform:
    return _PLATFORMS[spec.platform](spec)
