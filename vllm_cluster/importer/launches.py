"""Tells the servers that run together from those that are alternatives."""

import re
from dataclasses import dataclass
from functools import reduce

from ..spec.serve import Serve
from .hardware import Hardware
from .listener import listener_of
from .notes import Notes
from .options import SIZES
from .outline import says_instead
from .servers import Server
from .task import task_of
from .values import number
from .words import shown


@dataclass(eq=False)
class Launch:
    """What one stack is made from."""

    number: int
    servers: list[Server]

    @property
    def hardware(self) -> Hardware:
        return reduce(Hardware.refined, (server.hardware for server in self.servers))

    @property
    def is_split(self) -> bool:
        """Into prefill and decode."""
        return {"prefill", "decode"} <= {server.role for server in self.servers}

    def machines(self) -> list[list[list[int]]]:
        """The ways to lay it out, the likeliest first: for each server, the indexes of its hosts."""
        counts = [hosts_needed(server) for server in self.servers]
        apart = [list(range(sum(counts[:index]), sum(counts[: index + 1]))) for index in range(len(counts))]
        told = [[node.login or node.address for node in server.nodes] for server in self.servers]
        if all(map(all, told)) and list(map(len, told)) == counts:
            names = list(dict.fromkeys(name for own in told for name in own))
            return [[[names.index(name) for name in own] for own in told], apart]
        cards = [card for server in self.servers for card in server.nodes[0].cards[: server.world]]
        may_share = (
            max(counts) == 1
            and len(set(map(port_of, self.servers))) == len(counts)
            and sum(server.world for server in self.servers) <= self.hardware.most_cards
            and (len(set(cards)) == len(cards) or not self.is_split or not self.servers[0].nodes[0].visible)
        )
        return [[[0] for _ in counts], apart] if may_share else [apart]

    def host_counts(self) -> list[int]:
        """Empty where the page does not say."""
        if len(self.servers) == 1:
            return [count] if (count := self.servers[0].hosts) else []
        return list(dict.fromkeys(max(map(max, layout)) + 1 for layout in self.machines()))

    def __str__(self) -> str:
        head = self.servers[0]
        parts = [_described(server, self.is_split) for server in self.servers[:4]]
        counts = " or ".join(map(str, self.host_counts()))
        facts = [" + ".join(parts + ["..."] * len(self.servers[4:5]))]
        facts += [f"{counts} host{'s' * (counts != '1')}"] if counts else []
        facts += [f"for {self.hardware}"] if self.hardware.platforms else []
        titles = " > ".join(title.text[:50] for title in head.head.block.titles[-2:])
        text = f"{self.number}. {head.head.place}{f' ({titles})' if titles else ''}: {'; '.join(facts)}"
        return "".join(filter(str.isprintable, shown(text)))


def _described(server: Server, is_split: bool) -> str:
    sizes = [f"{kind} {server.size(kind)}" for kind in SIZES if server.size(kind) > 1]
    return ", ".join([f"{server.role} " * is_split + (server.model[:80] or "no model"), *sizes])


def hosts_needed(server: Server) -> int:
    return server.hosts or -(-server.world // server.hardware.most_cards)


def port_of(server: Server) -> int:
    return listener_of(server.nodes[0], number(server.flags.get("port")) or Serve().port, Notes())[1]


def launches_of(servers: list[Server]) -> list[Launch]:
    sets: list[list[Server]] = []
    for server in servers:
        # Tabs may list all the prefill commands, and then all those for decode.
        is_half = server.role is not None
        recent = [own for own in sets if is_half and own[0].role][::-1] if is_half else sets[-1:]
        if own := next((own for own in recent if _joins(server, own)), None):
            own.append(server)
        else:
            sets.append([server])
    return [Launch(index, own) for index, own in enumerate(sets, start=1)]


def _joins(server: Server, others: list[Server]) -> bool:
    if not all(server.hardware.fits(other.hardware) for other in others):
        return False
    if server.role and others[0].role:
        return _completes(server, others)
    return not any(map(says_instead, server.head.headings)) and all(
        _runs_beside(server, one) for one in others
    )


def _completes(server: Server, halves: list[Server]) -> bool:
    last, block = halves[-1], server.head.block
    if server.role not in {half.role for half in halves}:
        return True
    is_same_script = block is last.head.block and last.head.in_background
    if server.role != last.role:
        # After both halves, the next command begins another example.
        return is_same_script
    is_numbered = re.search(
        r"(?i)(node|instance|prefill\w*|decode\w*|节点|\b[pd]) ?#?\d", " ".join(server.head.headings)
    )
    return _is_near(server, last) and (bool(is_numbered) or _runs_beside(server, last))


def _is_near(server: Server, other: Server) -> bool:
    """In one section, or in two parts of one."""
    block = server.head.block
    return len(block.shared_titles(other.head.block)) >= len(block.titles) - 1


def _runs_beside(server: Server, earlier: Server) -> bool:
    one, other = server.nodes[0], earlier.nodes[0]
    names = {one.login or one.address, other.login or other.address}
    if len(names) == 2 and all(names):
        return _is_near(server, earlier)
    if port_of(server) == port_of(earlier):
        return False
    cards = [set(own.nodes[0].cards[: own.world]) for own in (server, earlier)]
    if all(cards) and cards[0].isdisjoint(cards[1]):
        return True
    if task_of(server.flags, server.model) != task_of(earlier.flags, earlier.model):
        return True
    here, there = server.head.block, earlier.head.block
    is_one_script = here is there or (here.language is None and here.titles == there.titles)
    return earlier.head.in_background and is_one_script
