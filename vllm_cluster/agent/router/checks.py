"""Whether this host can run a router. Read-only."""

from __future__ import annotations

from typing import Callable, Collection, Iterator

from ...contract.findings import Finding
from ...contract.router import APPLIED, Settings, SharedAddress
from ...contract.service import Claim
from ..checks import daemon, ports
from ..host import network
from ..host.folder import Folder
from ..host.holders import Holders
from ..host.text import text_of
from ..report import Refusal
from ..service import claims, observation
from . import certificate, keepalived, master


def inspect(folder: Folder, settings: Settings) -> list[Finding]:
    found = _refused("state-dir", lambda: observation.require_writable(folder))
    problem = daemon.unusable()
    if problem:
        found.append(Finding("docker", problem))
    else:
        found += [*daemon.check_enabled(), *_ports(folder, settings)]
    found += _refused("router-tls", lambda: certificate.read_pem(settings.tls))
    shared = settings.shared
    return found + (_refused("router-address", lambda: _require_link(folder, shared)) if shared else [])


def _ports(folder: Folder, settings: Settings) -> Iterator[Finding]:
    applied = folder.load(APPLIED)
    own = applied.settings.ports.values() if applied and master.running(folder) else None
    return check_ports(folder, settings.ports, own)


def check_ports(folder: Folder, wanted: dict[str, int], own: Collection[int] | None) -> Iterator[Finding]:
    """`wanted` are by the stack key that moves each. `own` are those that we listen on, if that is known."""
    wanted = {key: port for key, port in wanted.items() if port not in (own or ())}
    if not wanted:
        return
    listening = ports.parse_listeners(text_of("/proc/net/tcp") + "\n" + text_of("/proc/net/tcp6"))
    holders = Holders(folder.path.name)
    # A router whose folder was removed still has its ports.
    may_be_own = own is None and bool(holders.own)
    for key, port in wanted.items():
        holder = port in listening and ports.stranger(port, listening[port], holders, may_be_own)
        if holder:
            yield Finding("ports-free", f"port {port} is in use by {holder}. Stop that, or change {key}.")
    for clash in claims.clashes(claims.others(folder), Claim(ports=list(wanted.values()))):
        yield Finding("claims", clash)


def _require_link(folder: Folder, shared: SharedAddress) -> None:
    keepalived.link_for(shared)
    holder = network.interfaces().get(shared.address)
    if holder and not Holders(folder.path.name).own and not folder.load(APPLIED):
        raise Refusal(f"{holder} has {shared.address} already. Give router.address one that no machine has.")


def _refused(check: str, attempt: Callable[[], object]) -> list[Finding]:
    try:
        attempt()
    except Refusal as refusal:
        return [Finding(check, str(refusal))]
    return []
