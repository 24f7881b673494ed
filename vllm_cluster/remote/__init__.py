"""Reaches the agent on the hosts, from the operator's machine, through OpenSSH."""

from .fleet import Fleet, connect
from .session import Session
from .ssh import HostError

__all__ = ["Fleet", "HostError", "Session", "connect"]
