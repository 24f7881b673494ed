"""Copies along a chain: each receiver passes pieces on as they arrive, so every link carries one copy."""

import secrets

from ...agent.weights import contents, copying
from ...contract.transfer import Peer, Secret
from ...contract.weights import Contents, Host
from ...remote import Fleet, HostError, Session
from ..output import progress
from ..peers import one_time_secret


def copy_along_chain(
    fleet: Fleet[Host], held: dict[str, Contents], source: str, wrong: dict[str, list[str]], encrypt: bool
) -> None:
    """Ends with every host's files recorded as verified."""
    right = held[source].files
    wanted = {name: sorted({*(right.keys() - found.files), *wrong[name]}) for name, found in held.items()}
    stamps = {
        name: {file: entry.stamp for file, entry in found.files.items() if file in right}
        for name, found in held.items()
    }
    receivers = _one_for_each_storage([host for host in fleet if wanted[host.name]], held)
    sums, failures = _transfer([fleet[source], *receivers], held, wanted, encrypt) if receivers else ({}, {})

    def keep(host: Session[Host]) -> None:
        stamps[host.name] |= host.call(copying.keep, held[host.name].path, wrong[host.name])

    def finish(host: Session[Host]) -> None:
        if wanted[host.name] and host not in receivers:
            stamps[host.name] |= host.call(copying.stamps_of_shared, held[host.name].path, wanted[host.name])
        host.call(contents.confirm, held[host.name].path, stamps[host.name], {})

    if sums or not failures:
        sent = {file: text for arrived in sums.values() for file, text in arrived.items()}
        # This refuses if the source changed while it was sent, so it comes before any file is kept.
        fleet[source].call(contents.confirm, held[source].path, stamps[source], sent)
        failures |= Fleet(fleet[name] for name in sums).attempt(keep)[1]
    if failures:
        raise HostError("\n".join(map(str, failures.values())))
    Fleet(host for host in fleet if host.name != source).each(finish)


def _one_for_each_storage(hosts: list[Session[Host]], held: dict[str, Contents]) -> list[Session[Host]]:
    run = secrets.token_hex(8)
    return [host for host in hosts if len(hosts) == 1 or host.call(copying.claim, held[host.name].path, run)]


def _transfer(
    chain: list[Session[Host]], held: dict[str, Contents], wanted: dict[str, list[str]], encrypt: bool
) -> tuple[dict[str, dict[str, str]], dict[str, HostError]]:
    """The checksums of what each receiver got, and the failures."""
    files = held[chain[0].name].files
    manifest = {name: files[name] for name in sorted({name for host in chain for name in wanted[host.name]})}
    secret = one_time_secret(encrypt)
    Fleet(chain).each(lambda host: host.call(copying.join, held[host.name].path, manifest, wanted[host.name]))
    offers = Fleet(chain[:-1]).each(lambda host: _offer(host, secret))
    upstream = dict(zip(chain[1:], offers.values(), strict=True))
    progress(f"copying {len(manifest)} of {len(files)} files: {' -> '.join(host.name for host in chain)}")
    return Fleet(chain[1:]).attempt(lambda host: host.call(copying.receive, upstream[host], secret))


def _offer(host: Session[Host], secret: Secret) -> Peer:
    address = host.target.cluster_address
    return Peer(host.name, address, host.call(copying.offer, address, secret))
