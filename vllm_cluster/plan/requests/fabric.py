"""The request of the fabric step: that of the checks, which it repeats after a driver change."""

from .checks import request

__all__ = ["request"]
