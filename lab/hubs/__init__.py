"""Model hubs and an image registry inside the lab, for the real clients to talk to."""

from .models import ModelHub
from .registry import Registry

__all__ = ["ModelHub", "Registry"]
