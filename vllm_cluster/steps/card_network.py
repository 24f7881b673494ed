"""The network between the Ascend cards of different hosts."""

from collections.abc import Iterator

from ..agent import accelerators
from ..agent.accelerators.ascend import checks as ascend
from ..contract.checks import Facts, Host, Request, SuperNode
from ..contract.findings import Finding
from ..remote import Fleet, Session
from .findings import from_agents, lost

PING = "npu-ping"
# hccn_tool pings one address at a time, for seconds. In a larger cluster each host tries the next few.
_PINGED_HOSTS = 4


def check(request: Request, fleet: Fleet[Host], facts: dict[str, Facts]) -> Iterator[Finding]:
    with_cards = Fleet(host for host in fleet if facts[host.name].card_addresses)
    in_super_node = Fleet(host for host in with_cards if facts[host.name].super_node)
    if share_super_node([facts[host.name].super_node for host in with_cards]) and not request.forces_roce:
        yield from _ping_in_super_node(in_super_node, facts)
    else:
        yield from _inspect_ports(in_super_node, facts)
    yield from duplicate_card_addresses(facts)
    yield from _check_pings_and_tls(with_cards, facts, request.tls)


def share_super_node(places: list[SuperNode | None]) -> bool:
    """Servers that were never joined can have the same id, but then they have the same place too."""
    known = {place for place in places if place}
    return len(known) == len(places) and len({place.id for place in known}) == 1


def _ping_in_super_node(fleet: Fleet[Host], facts: dict[str, Facts]) -> list[Finding]:
    """Its own links join the cards. Each host pings the next over them, from its first card."""
    names = [host.name for host in fleet]
    first = {name: next(iter(facts[name].card_addresses)) for name in names}
    peers = dict(zip(names, names[1:] + names[:1], strict=True))
    for host in fleet:
        of_ports = set(accelerators.get(host.target.platform).card_network_check_ids) - {"npu-tls", PING}
        facts[host.name].skipped += of_ports
    if len(names) < 2:
        return []
    addresses, _ = fleet.attempt(lambda host: host.call(ascend.super_node_address, first[host.name]))
    reached, _ = Fleet(host for host in fleet if peers[host.name] in addresses).attempt(
        lambda host: host.call(ascend.ping_in_super_node, first[host.name], addresses[peers[host.name]])
    )
    return [
        Finding(
            PING,
            f"it names the same super node as {peer}, but `hccn_tool -i {first[name]} -hccs_ping` does not "
            "reach that host. Check the links between them, or use RoCE: "
            "set HCCL_INTER_HCCS_DISABLE to TRUE in serve.env.",
            "warning",
            name,
            keys=["serve.env"],
        )
        for name, peer in peers.items()
        if not reached.get(name)
    ]


def _inspect_ports(fleet: Fleet[Host], facts: dict[str, Facts]) -> list[Finding]:
    """A server of a super node leaves its ports unread until it is known to need them."""
    seen, failures = fleet.attempt(
        lambda host: host.call(ascend.inspect_ports, list(facts[host.name].card_addresses))
    )
    for name, ports in seen.items():
        facts[name].card_addresses = ports.card_addresses
    return from_agents({name: ports.findings for name, ports in seen.items()}) + lost(failures)


def duplicate_card_addresses(facts: dict[str, Facts]) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for name, seen in facts.items():
        for card, address in seen.card_addresses.items():
            if address in owners:
                message = f"NPU {card} has the address {address}, and so has {owners[address]}. Change one."
                yield Finding("npu-ip", message, host=name)
            elif address:
                owners[address] = f"{name}'s NPU {card}"


def _check_pings_and_tls(fleet: Fleet[Host], facts: dict[str, Facts], tls: bool | None) -> list[Finding]:
    names = [host.name for host in fleet]
    states = [state for name in names for state in facts[name].card_tls.values()]
    enabled = states[0] if tls is None and states else bool(tls)

    def examine(host: Session[Host]) -> list[Finding]:
        findings = host.call(ascend.ping, ping_pairs(host.name, names, facts))
        if wrong := [card for card, state in facts[host.name].card_tls.items() if state != enabled]:
            findings += host.call(ascend.check_may_set_tls, wrong[0], enabled)
        return findings

    found, failures = fleet.attempt(examine)
    return from_agents(found) + lost(failures)


def ping_pairs(name: str, names: list[str], facts: dict[str, Facts]) -> list[tuple[int, str, str]]:
    """Each card with the card of the same rank on other hosts. One that is already refused is left out."""
    at, cards = names.index(name), facts[name].card_addresses.items()
    return [
        (card, address, f"{peer}'s NPU {peer_card}")
        for peer in (names[at + 1 :] + names[:at])[:_PINGED_HOSTS]
        for (card, own), (peer_card, address) in zip(cards, facts[peer].card_addresses.items(), strict=False)
        if own and address
    ]
