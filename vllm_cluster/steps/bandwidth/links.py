"""Which links are measured, and which at the same time.

Each host sends to the next, and the last to the first. So every port sends once and receives once, and the
number of tests grows only as the number of hosts does.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...contract.fabric import Port, Ring, Survey
from ..card_network import share_super_node


class End(NamedTuple):
    host: str
    port: Port

    def __str__(self) -> str:
        return f"{self.host}'s {self.port.name}"


class Link(NamedTuple):
    source: End
    target: End

    @property
    def ends(self) -> tuple[End, End]:
        return self.source, self.target

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"


def links_of(ring: Ring, surveys: Mapping[str, Survey], say: Callable[[str], None]) -> list[Link]:
    names, ports = [host.name for host in ring.hosts], _ports_in_use(surveys)
    if share_super_node([seen.super_node for seen in surveys.values()]) and not ring.forces_roce:
        say("The super node's own links join these cards. They are not measured, only the NICs.")
        ports = {}
    elif any(ports.values()) and (lacking := [name for name in names if not ports[name]]):
        say(f"{', '.join(lacking)}: no RDMA adapter is active, so only the NICs are measured.")
        ports = {}
    ports = {name: ports.get(name) or [surveys[name].nic] for name in names}
    return [
        Link(End(source, own), End(target, peer))
        for source, target in zip(names, [*names[1:], names[0]], strict=True)
        for own, peer in _pairs(source, target, ports)
    ]


def rounds(links: Sequence[Link]) -> list[list[int]]:
    """Their indices. No host has two tests in one round, as its adapters may share a cable or a bus."""
    found: list[tuple[set[str], list[int]]] = []
    for index, link in enumerate(links):
        hosts = {end.host for end in link.ends}
        if not any(busy.isdisjoint(hosts) for busy, _ in found):
            found.append((set(), []))
        busy, members = next(one for one in found if one[0].isdisjoint(hosts))
        busy |= hosts
        members.append(index)
    return [members for _, members in found]


def _ports_in_use(surveys: Mapping[str, Survey]) -> dict[str, list[Port]]:
    """A host gives its engine only its fastest adapters, so one that is slow or down shows as a gap."""
    used = {name: [port for port in seen.ports if not port.spare] for name, seen in surveys.items()}
    usual = {port.name for port in max(used.values(), key=len)}
    for name, own in used.items():
        if len(own) < len(usual):
            own += [port for port in surveys[name].ports if port.spare and port.name in usual]
    return {name: sorted(own, key=_by_number) for name, own in used.items()}


def _by_number(port: Port) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), port.name)


def _pairs(source: str, target: str, ports: Mapping[str, list[Port]]) -> Iterator[tuple[Port, Port]]:
    """Each port with the one in the same place, unless subnets show how the cables run."""
    own, theirs = ports[source], ports[target]
    others = [port for name, some in ports.items() if name != source for port in some]
    for index in range(max(len(own), len(theirs))):
        port, place = own[index % len(own)], index % len(theirs)
        joined = [peer for peer in (*theirs[place:], *theirs[:place]) if _share_subnet(port, peer)]
        # Without a switch, its cable may lead to a third host.
        if joined or not any(_share_subnet(port, other) for other in others):
            yield port, (joined or [theirs[place]])[0]


def _share_subnet(one: Port, other: Port) -> bool:
    return bool(set(one.networks) & set(other.networks))
