"""One host's description, kept in its folder so that it outlives reboots and the process that made it."""

import json
from pathlib import Path
from typing import TypedDict

from .cgroups import Groups


class Link(TypedDict):
    name: str  # on the host
    port: str  # on the controller's bridge
    mac: str
    addresses: list[str]


class Spec(TypedDict):
    name: str
    links: list[Link]
    cgroups: Groups
    docker_data: str
    checkout: str


def load(folder: Path) -> Spec:
    spec: Spec = json.loads((folder / "host.json").read_text())
    return spec


def save(folder: Path, spec: Spec) -> None:
    (folder / "host.json").write_text(json.dumps(spec, indent=2))
