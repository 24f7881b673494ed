"""What `up` will do about Docker."""

from collections.abc import Iterator, Mapping

from ..contract.docker import INSTALL, START
from .words import listed

_ACTS = {
    INSTALL: "Installs Docker on {}, from the host's own repositories, and has it start at boot.",
    START: "Starts Docker on {}, and has it start at boot.",
    None: "Installs or starts Docker on {}, where none runs.",
}


def docker_acts(actions: Mapping[str, str | None]) -> Iterator[str]:
    """`actions` are by host, with None for one that was not looked at."""
    for action, text in _ACTS.items():
        if hosts := [host for host in actions if actions[host] == action]:
            yield text.format(listed(hosts))
