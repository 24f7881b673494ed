"""Stops and removes the cluster's outdated containers, on all hosts together, before new ones are made."""

from typing import Any

from ..remote import connect
from .output import progress


def run(request: dict[str, Any], first: bool = False) -> None:
    """On a stack's `first` run, any container is from state that was lost, and would block its successor."""
    with connect(request["hosts"], progress) as fleet:
        fleet.each(
            lambda host: host.call(
                "containers:make_way", folder=host.folder, unknown_to_state=first, **host.target["container"]
            )
        )
