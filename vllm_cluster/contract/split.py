"""A model that is split into prefill and decode groups."""

from __future__ import annotations

import hashlib
import json

from .frozen import frozen
from .target import Target

PREFILL, DECODE = "prefill", "decode"
SMG = "smg"
WORKERS = "workers"
"""The only part of the router's folder that smg mounts."""
PORTS_OF_SPLIT = 5


@frozen
class Split:
    """One model's smg on a router's host. All its ports are on loopback."""

    model: str
    port: int

    @property
    def program(self) -> str:
        return SMG + _digest(self.model)[:6]

    @property
    def workers_file(self) -> str:
        return f"{WORKERS}/{self.program}.json"

    @property
    def metrics_port(self) -> int:
        return self.port + 1

    def port_of(self, role: str) -> int:
        """HAProxy's, at which smg reaches the groups of that role."""
        return self.port + (2 if role == PREFILL else 3)

    @property
    def backup_port(self) -> int:
        """HAProxy's, at which the decode groups answer without smg."""
        return self.port + 4


@frozen
class Pair:
    """Two groups between which KV must move."""

    prefill: str
    decode: str
    ports: str
    """In words, those that the decode group dials."""


@frozen
class KvProbeRequest:
    hosts: list[Target]
    """The routers."""
    pairs: list[Pair]


def pairing(image: str | None, cache_format: str | None) -> str:
    """The same for all groups that can exchange KV."""
    return _digest([image, cache_format])[:12]


def half(role: str, pairing: str) -> str:
    """What a router takes a group for. The engine refuses the request if it is something else."""
    return f"{role}:{pairing}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
