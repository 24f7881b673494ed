"""The checks that need more than one host."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..remote import Fleet, HostError, Session
from .findings import Finding, from_agents

Facts = Mapping[str, Mapping[str, Any]]

# hccn_tool pings one address at a time, for seconds. In a larger cluster each host tries the next few.
_PINGED_HOSTS = 4
_COMPARED = (
    ("mtu", "mtu", "error", "the MTU of its cluster interface", "Give every host the same."),
    ("rdmaMtus", "mtu", "error", "the MTU of its RoCE interfaces", "Give every host the same."),
    ("rdmaLayer", "rdma", "error", "its RDMA network", "Name adapters of one kind in hosts[].adapters."),
    ("driver", "driver-same", "warning", "its driver", "Pin one in driver.version."),
)


def check(request: Mapping[str, Any], fleet: Fleet, facts: Facts) -> list[Finding]:
    addressed = Fleet(session for session in fleet if "interface" in facts[session.name])
    with_cards = Fleet(session for session in fleet if facts[session.name].get("npus"))
    return [
        *differences(facts),
        *duplicate_card_addresses(facts),
        *_tcp(addressed, facts),
        *_card_network(with_cards, facts, request["tls"]),
    ]


def lost(failures: Mapping[str, HostError]) -> list[Finding]:
    return [
        Finding(name, "ssh", "error", str(why).removeprefix(f"{name}: ")) for name, why in failures.items()
    ]


def without_peer(name: str, facts: Facts) -> Iterator[str]:
    """The checks that could not run, since this host or all others lack what they need."""
    for fact, ids in (("interface", ["tcp", "mtu"]), ("npus", ["npu-ping"]), ("driver", ["driver-same"])):
        having = [host for host, seen in facts.items() if seen.get(fact)]
        if name not in having or len(having) < 2:
            yield from ids


def differences(facts: Facts) -> Iterator[Finding]:
    """Names the hosts that differ from most; in a tie, from the head."""
    for fact, check_id, level, subject, advice in _COMPARED:
        values = {name: _text(seen[fact]) for name, seen in facts.items() if seen.get(fact)}
        for usual, _ in Counter(values.values()).most_common(1):
            example = next(name for name, value in values.items() if value == usual)
            for name, value in values.items():
                if value != usual:
                    yield Finding(
                        name, check_id, level, f"{subject} is {value}, and {example}'s is {usual}. {advice}"
                    )


def duplicate_card_addresses(facts: Facts) -> Iterator[Finding]:
    owners: dict[str, str] = {}
    for name, seen in facts.items():
        for card, address in seen.get("npus", []):
            if address in owners:
                message = f"NPU {card} has the address {address}, and so has {owners[address]}. Change one."
                yield Finding(name, "npu-ip", "error", message)
            elif address:
                owners[address] = f"{name}'s NPU {card}"


def _text(value: Any) -> str:
    return " and ".join(value) if isinstance(value, list) else str(value)


def _tcp(fleet: Fleet, facts: Facts) -> Iterator[Finding]:
    addresses = {session.name: session.target["clusterAddress"] for session in fleet}

    def listen(session: Session) -> Any:
        name = session.name
        return session.call(
            "checks.probe:listen", address=addresses[name], ports=facts[name].get("idlePorts", [])
        )

    def dial(session: Session) -> list[tuple[tuple[str, int], str | None]]:
        peers = [(name, port) for name in ports if name != session.name for port in ports[name]]
        targets = [[addresses[name], port] for name, port in peers]
        outcomes = session.call("checks.probe:dial", source=addresses[session.name], targets=targets)
        return list(zip(peers, outcomes, strict=True))

    ports, deaf = fleet.attempt(listen)
    dialled, mute = fleet.attempt(dial)
    fleet.attempt(lambda session: session.call("checks.probe:stop"))
    yield from lost(mute | deaf)
    for source, outcomes in dialled.items():
        for name in ports:
            failed = {port: why for (peer, port), why in outcomes if peer == name and why}
            if failed:
                yield _unreached(source, name, addresses[name], failed, ephemeral=ports[name][0])


def _unreached(source: str, name: str, address: str, failed: dict[int, str], ephemeral: int) -> Finding:
    if set(failed.values()) == {"stalled"}:
        message = (
            f"{source} connects to {address}, but full-size packets are lost. Check the MTU along the path."
        )
        return Finding(name, "mtu", "error", message)
    which = ", ".join(
        f"{'the ephemeral port' if port == ephemeral else 'port'} {port} ({why})"
        for port, why in failed.items()
    )
    advice = "vLLM also uses random ports, so allow all TCP between the cluster addresses."
    return Finding(name, "tcp", "error", f"{source} cannot reach {address} on {which}. {advice}")


def _card_network(fleet: Fleet, facts: Facts, tls: bool | None) -> list[Finding]:
    names = [session.name for session in fleet]
    states = [state for name in names for _, state in facts[name]["tls"]]
    enabled = states[0] if tls is None and states else tls

    def examine(session: Session) -> Any:
        findings = session.call("checks.ascend:ping", pairs=ping_pairs(session.name, names, facts))
        if wrong := [card for card, state in facts[session.name]["tls"] if state != enabled]:
            findings += session.call("checks.ascend:check_may_set_tls", card=wrong[0], enabled=enabled)
        return findings

    found, failures = fleet.attempt(examine)
    return from_agents(found) + lost(failures)


def ping_pairs(name: str, names: list[str], facts: Facts) -> list[list[Any]]:
    """Each card with the card of the same rank on other hosts. One that is already refused is left out."""
    at = names.index(name)
    return [
        [card, address, f"{peer}'s NPU {peer_card}"]
        for peer in (names[at + 1 :] + names[:at])[:_PINGED_HOSTS]
        for (card, own), (peer_card, address) in zip(facts[name]["npus"], facts[peer]["npus"], strict=False)
        if own and address
    ]
