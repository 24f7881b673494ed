"""Measures the links between hosts, for `vllm-cluster fabric`. No part of `up` runs it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ...agent.fabric import load, survey
from ...contract.fabric import FabricHost, Ring, Survey
from ...remote import Fleet, HostError
from ...remote.session import Unreachable
from .links import Link, links_of, rounds
from .verdicts import Measured, Verdict, judge


def measure(ring: Ring, fleet: Fleet[FabricHost], say: Callable[[str], None]) -> list[Verdict]:
    before = _survey(fleet)
    links = links_of(ring, before, say)
    results: dict[int, Measured] = {}
    turns = rounds(links)
    for number, turn in enumerate(turns, 1):
        say(f"measuring round {number} of {len(turns)}")
        results |= zip(turn, _at_once(fleet, [links[index] for index in turn]), strict=True)
    found = [results[index] for index in range(len(links))]
    # Links of one round can share a switch's uplink, and any can meet a burst of other traffic.
    for index, verdict in enumerate(judge(found, {})):
        if not verdict.ok and verdict.gbit:
            say(f"measuring {links[index]} again, alone")
            found[index] = max(found[index], *_at_once(fleet, [links[index]]), key=lambda one: one.gbit)
    then, now = _errors(before), _errors(_survey(fleet))
    return judge(found, {end: count - then.get(end, count) for end, count in now.items()})


def _survey(fleet: Fleet[FabricHost]) -> dict[str, Survey]:
    return fleet.each(lambda host: host.call(survey.read, host.target))


def _errors(surveys: dict[str, Survey]) -> dict[tuple[str, str], int]:
    return {
        (host, port.name): port.errors for host, seen in surveys.items() for port in (seen.nic, *seen.ports)
    }


def _at_once(fleet: Fleet[FabricHost], links: Sequence[Link]) -> list[Measured]:
    pool = ThreadPoolExecutor(len(links))
    try:
        return list(pool.map(lambda link: _load(fleet, link), links))
    finally:
        # After Ctrl-C the sessions must close now, since that is what ends the tests.
        pool.shutdown(wait=False)


def _load(fleet: Fleet[FabricHost], link: Link) -> Measured:
    for end in (end for end in link.ends if end.port.fault):
        return Measured(link, 0, f"{end} {end.port.fault}")
    sender, receiver = fleet[link.source.host], fleet[link.target.host]
    try:
        number = receiver.call(load.receive, receiver.target, link.target.port)
        gbit = sender.call(load.send, sender.target, link.source.port, link.target.port.address, number)
        result = Measured(link, gbit)
    except Unreachable:
        raise
    except HostError as failure:
        result = Measured(link, 0, str(failure))
    receiver.call(load.stop)
    return result
