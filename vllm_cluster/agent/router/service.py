"""What `up` does to a router: try its settings, write them, and see that they serve."""

from __future__ import annotations

import time

from ...contract.router import APPLIED, Applied, Settings
from ...contract.service import Claim
from ..host import programs
from ..host.folder import Folder
from ..report import Refusal
from ..service import claims
from . import certificate, containers, keepalived
from .converge import converge, try_config

_START_SECONDS = 60


def try_settings(folder: Folder, settings: Settings) -> None:
    with folder.lock():
        claims.reserve(folder, _claim(settings))
        try_config(folder, Applied(settings, pem=certificate.read_pem(settings.tls)))


def configure(
    folder: Folder, settings: Settings, keys: list[str], peers: dict[str, str], keep: list[str]
) -> None:
    """`peers` lacks the hosts that are down. `keep` names the containers that this host is to run."""
    with folder.lock():
        before = folder.load(APPLIED)
        known = {**(before.peers if before else {}), **peers}
        hosts = settings.shared.hosts if settings.shared else []
        peers = {name: known[name] for name in hosts if name in known}
        pem = certificate.read_pem(settings.tls)
        applied = Applied(settings, keys, pem, peers, certificate.end(pem))
        # A new smg needs the old one's ports. Until it runs, the decode groups answer alone.
        containers.retire(folder, [one for one in containers.of_smg(folder) if one.name not in keep])
        converge(folder, applied)
        claims.claim(folder, _claim(settings))
        # Two on one host would take the address from each other.
        containers.retire(folder, [one for one in containers.of_keepalived(folder) if one.name not in keep])
        keepalived.converge(folder, applied)


def _claim(settings: Settings) -> Claim:
    return Claim(ports=sorted(settings.ports.values()))


def await_containers(folder: Folder, names: list[str]) -> None:
    """Until they run, and HAProxy and smg answer."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        found = {one.name: one for one in containers.every(folder)}
        for name in set(names) - set(found):
            raise Refusal(f"the container {name} is gone. Run `pulumi up --refresh`.")
        faults = {name: containers.fault(folder, found[name]) for name in names}
        first = next(((found[name], fault) for name, fault in faults.items() if fault), None)
        if not first:
            return
        container, fault = first
        if container.status != "running" or time.monotonic() > deadline:
            raise Refusal(
                f"{programs.with_last_words(fault, container)} Mend that, then run `pulumi up` again."
            )
        time.sleep(0.2)


def retire_others(folder: Folder, keep: list[str]) -> None:
    containers.retire(folder, [one for one in containers.every(folder) if one.name not in keep])
