"""Asks the hosts of a failed run for the facts that tell its possible causes apart."""

import re
import time
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone

from ..agent.checks import probe
from ..agent.facts import host as facts_of_host
from ..contract.diagnosis import Fact, HostFacts
from ..contract.service import ServiceHost
from ..remote import Fleet, Session

TCP_BLOCKED = "tcp-blocked"
_REVISION = re.compile(r"\[vllm-cluster\] run \S+ begins, revision (\S+)")
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", re.MULTILINE)
# A rank notices a dead peer within its timeouts.
_FAILURE_SECONDS = 900


def gather(
    fleet: Fleet[ServiceHost], logs: Mapping[str, str], names: list[str], unreachable: Iterable[str]
) -> dict[str, HostFacts]:
    """`logs` are the run's, on our clock. They say which revision it was, and when."""
    text = "\n".join(logs.values())
    began, (since, until) = _REVISION.search(text), _span(text)

    def read(host: Session[ServiceHost]) -> HostFacts:
        if not began:
            return HostFacts()
        ahead = host.clock_ahead
        return host.call(facts_of_host.read, began[1], names, since + ahead, until + ahead)

    answered = Fleet(host for host in fleet if host.name in logs)
    found = {host.name: HostFacts() for host in fleet} | answered.attempt(read)[0]
    if began and TCP_BLOCKED in names and len(answered.sessions) > 1:
        for name, fact in _dial_each_other(answered).items():
            found[name].facts[TCP_BLOCKED] = fact
    # Only the way from here to it may be at fault, so that proves nothing.
    silent = HostFacts({"host-lost": Fact(None, "it does not answer over SSH either.")})
    return found | dict.fromkeys(
        [*unreachable, *(host.name for host in fleet if host.name not in logs)], silent
    )


def _span(text: str) -> tuple[float, float]:
    stamps = _STAMP.findall(text)
    if not stamps:
        return time.time(), time.time()
    first, last = (datetime.fromisoformat(pick(stamps)).replace(tzinfo=timezone.utc) for pick in (min, max))
    return max(first.timestamp(), last.timestamp() - _FAILURE_SECONDS), last.timestamp() + 1


def _dial_each_other(fleet: Fleet[ServiceHost]) -> dict[str, Fact]:
    """On an ephemeral port, as the engine's libraries do. A fixed port may be shut all the same."""

    def dial(host: Session[ServiceHost]) -> Fact:
        peers = [peer for peer in fleet if peer is not host and peer.name in ports]
        ends = [(peer.target.cluster_address, ports[peer.name][0]) for peer in peers]
        outcomes = zip(peers, host.call(probe.dial, host.target.cluster_address, ends), strict=True)
        failed = {peer.name: why for peer, why in outcomes if why}
        shut = [f"it cannot connect to {name} ({why})." for name, why in failed.items() if why != "stalled"]
        if shut:
            return Fact(True, " ".join(shut))
        return Fact(None, "it reaches its peers on a random port now." if peers and not failed else "")

    ports, _ = fleet.attempt(lambda host: host.call(probe.listen, host.target.cluster_address, []))
    facts, _ = Fleet(host for host in fleet if host.name in ports).attempt(dial)
    fleet.attempt(lambda host: host.call(probe.stop))
    return facts
