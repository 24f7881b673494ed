"""Stops and removes the cluster's outdated containers, on all hosts together, before new ones are made."""

from typing import Any

from ..remote import connect
from .output import progress


def run(request: dict[str, Any]) -> None:
    with connect(request["hosts"], progress) as fleet:
        fleet.each(
            lambda host: host.call("containers:make_way", folder=host.folder, **host.target["container"])
        )
