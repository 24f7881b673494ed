"""What each link should carry, and the likely cause when it does not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...contract.fabric import TCP, Port
from .links import End, Link

# A healthy RDMA link reaches over 90% of its rate. TCP depends on the processors too, and varies more.
_ENOUGH, _ENOUGH_FOR_TCP = 0.8, 0.6
_MOST_FOR_TCP = 25
_UNKNOWN_RATE = 1
# What is left of PCIe's rate after its own headers: a DGX Spark's 128 carry about 110.
_PCIE_SHARE = 0.86

NewErrors = Mapping[tuple[str, str], int]
"""During the tests, by host and port."""


class Measured(NamedTuple):
    link: Link
    gbit: float
    failure: str = ""


class Verdict(NamedTuple):
    link: Link
    gbit: float
    expected: float
    cause: str
    """Empty for a link that is fine."""

    @property
    def ok(self) -> bool:
        return not self.cause


def judge(results: Sequence[Measured], errors: NewErrors) -> list[Verdict]:
    """For the links of one ring, which the engine can use no faster than the slowest."""
    ports = [end.port for result in results for end in result.link.ends]
    best_rate, expected = max(port.rate or 0 for port in ports), _expected(results, ports)
    enough = expected * (_ENOUGH_FOR_TCP if ports[0].tool == TCP else _ENOUGH)
    fast = [result.link for result in results if result.gbit >= enough]

    def cause(result: Measured) -> str:
        causes = [result.failure, *_below_rate(result.link, best_rate)]
        if result.link not in fast:
            causes += [*_in_hardware(result.link, errors), _by_neighbours(result.link, results, fast)]
        return next(filter(None, causes), "")

    return [Verdict(result.link, result.gbit, expected, cause(result)) for result in results]


def _expected(results: Sequence[Measured], ports: Sequence[Port]) -> float:
    """The more of what the best port is made for, and of what the better links do carry."""
    capacity = max(map(_capacity, ports))
    if ports[0].tool == TCP:
        capacity = min(capacity, _MOST_FOR_TCP)
    figures = sorted(result.gbit for result in results)
    return max(capacity, figures[len(figures) * 3 // 4])


def _capacity(port: Port) -> float:
    rate = port.rate or _UNKNOWN_RATE
    return min(rate, port.pcie_max * _PCIE_SHARE) if port.pcie_max else rate


def _below_rate(link: Link, best_rate: float) -> Iterator[str]:
    for end in link.ends:
        if end.port.rate and end.port.rate < best_rate:
            yield (
                f"{end} runs at {end.port.rate:g} Gbit/s, and other ports at {best_rate:g}. "
                "Reseat or replace its cable, and check the speed of its port on the switch."
            )


def _in_hardware(link: Link, errors: NewErrors) -> Iterator[str]:
    for end in link.ends:
        port = end.port
        if port.pcie and port.pcie_max and port.pcie * _PCIE_SHARE < _capacity(port):
            yield (
                f"{end} has a PCIe link of {port.pcie:g} Gbit/s, and is made for {port.pcie_max:g}. "
                "Reseat the adapter, or move it to a faster slot."
            )
        if (count := errors.get((end.host, port.name), 0)) > 0:
            yield f"{end} counted {count} errors during the test. Clean or replace its cable."


def _by_neighbours(link: Link, results: Sequence[Measured], fast: Sequence[Link]) -> str:
    def works(end: End) -> bool:
        return any(end in other.ends for other in fast)

    suspects = [end for end in link.ends if not works(end)]
    if len(suspects) == 1:
        return (
            f"{suspects[0]} is slow both in and out. Check its cable, its port on the switch, "
            "and any limit on its rate."
        )
    if not suspects:
        return "Both ports are fast in other tests. Check the path between them, and its flow control."
    if fast or len({end.host for result in results for end in result.link.ends}) == 2:
        first, second = sorted(map(str, link.ends))
        return f"{first} or {second} is slow. Check their cables, their switch, and any limit on their rate."
    return "Every link is slow. Look for what they share: the switch, its flow control, or other traffic."
