"""Checks every host, and the network between them, without changing anything."""

import difflib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from ..agent import accelerators
from ..agent.checks import catalog, drivers, waivers
from ..agent.checks.host import inspect
from ..agent.driver.record import boot_id
from ..contract.checks import Facts, Host, Request
from ..contract.findings import Finding
from ..remote import Fleet, HostError, Session
from . import between_hosts, login_output, serve_port
from .driver_packages import local_faults
from .findings import enforce, from_agents, lost, with_waivers
from .output import progress


class Report(NamedTuple):
    findings: list[Finding]
    """Of every host, with the stack's waivers applied."""
    skipped: dict[str, list[str]]
    """By host, the checks that could not run there."""


def run(request: Request) -> None:
    with closing(Fleet(Session(host, progress) for host in request.hosts)) as fleet:
        enforce(examine(request, fleet, first=True).findings, [])


def examine(request: Request, fleet: Fleet[Host], first: bool = False) -> Report:
    """Only the `first` look logs in, and judges the ways in by what runs: a driver change stops that."""

    def look(host: Session[Host]) -> Facts:
        if first:
            host.open()
        addresses = [other.cluster_address for other in request.hosts]
        return host.call(inspect, host.target, addresses, boot_id() or None)

    facts, failures = fleet.attempt(look)
    reached = Fleet(fleet[name] for name in facts)
    findings = from_agents({host.name: _of_host(host.target, facts[host.name]) for host in reached})
    if first:
        findings += login_output.check(reached)
    if len(facts) > 1:
        findings += between_hosts.check(request, reached, facts)
    order = [host.name for host in request.hosts]
    skipped = {name: _skipped(name, facts) for name in order}
    head = fleet.head.name
    port = facts[head].serve_port if head in facts else None
    if first and port and _dials_endpoint(request):
        try:
            findings += serve_port.check(reached, request.serve_host, port)
        except HostError as failure:
            failures[head] = failure
    else:
        skipped[head].append(serve_port.CHECK)
    findings = [*with_waivers(findings, request.waive), *_unknown_waivers(request), *lost(failures)]
    return Report(sorted(findings, key=lambda found: order.index(found.host)), skipped)


def _dials_endpoint(request: Request) -> bool:
    """Not when it is waived: a port that is shut on purpose would cost a time-out in every run."""
    return serve_port.CHECK not in request.hosts[0].waived and not serve_port.is_loopback(request.serve_host)


def _skipped(name: str, facts: dict[str, Facts]) -> list[str]:
    if name not in facts:
        return sorted(catalog.ALL - {"ssh"})
    return [*facts[name].skipped, *between_hosts.without_peer(name, facts)]


def _of_host(host: Host, seen: Facts) -> Iterator[Finding]:
    """With what needs the table of images or the operator's files."""
    packages = list(local_faults(host.driver.packages, seen.uploads))
    for found in seen.findings:
        if seen.needs_consent and found.check == drivers.VERSION:
            yield replace(found, message=" Also, ".join([found.message, *packages]))
        else:
            yield found
    if seen.driver:
        yield from accelerators.get(host.platform).check_image_name(host.container.image, seen.driver)
    if not seen.needs_consent:
        yield from (Finding("driver-package", fault) for fault in packages)


def _unknown_waivers(request: Request) -> Iterator[Finding]:
    names = [host.name for host in request.hosts]
    known = sorted(catalog.ALL | catalog.PREFLIGHT)
    for waiver in request.waive:
        host, check = waivers.parse(waiver)
        if host and host not in names:
            problem = f"names no host. The hosts are {', '.join(names)}."
        elif check not in known:
            nearest = difflib.get_close_matches(check, known, n=1)
            problem = (
                f"names no check. {f'Did you mean `{nearest[0]}`?' if nearest else 'See docs/checks.md.'}"
            )
        else:
            continue
        yield Finding("waivers", f"`{waiver}` in checks.waive {problem}", "warning", names[0])
