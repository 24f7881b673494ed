"""Test hosts on one Linux machine, each with a real sshd and a real Docker daemon. See docs/lab.md."""

from lab.errors import LabError
from lab.session import Lab

__all__ = ["Lab", "LabError"]
