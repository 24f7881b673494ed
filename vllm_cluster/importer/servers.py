"""Sorts a page's commands into servers: each a head, its workers, and the containers that they run in."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property

from ..contract.launch import Flags
from ..platforms.connector import FLAG
from ..spec.groups import Role
from .documents import mapping
from .found import Command, Container, Found
from .hardware import Hardware, shown_by
from .nodes import Node
from .options import SIZES, Options
from .values import number
from .words import UNKNOWN

_RANK_FLAGS = ("node-rank", "data-parallel-start-rank", "data-parallel-rank")
_ROLES: dict[Role, tuple[str, str]] = {
    "prefill": ("kv_producer", r"prefill|\bP node|P ?节点"),
    "decode": ("kv_consumer", r"decod|\bD node|D ?节点"),
}
_ONE_HOST = re.compile(r"(?i)\b(single|one|1)[ _-](\w+ )?(node|host|machine|server)\b|单机|单节点")
_SEVERAL_HOSTS = re.compile(
    r"(?i)\b(multi(ple)?|two|dual|four|[2-9])[ _-]?(node|host|machine)|[多双]机|多节点"
)


@dataclass(eq=False)
class Server:
    commands: list[Command]
    """By rank."""
    rays: list[Command] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    """The head first."""
    rivals: list[Container] = field(default_factory=list)
    """Containers with different images, if the page leaves open which one it runs in."""
    cards_per_host: int | None = None

    @property
    def head(self) -> Command:
        return self.commands[0]

    @property
    def flags(self) -> Flags:
        return self.head.flags

    @property
    def model(self) -> str:
        return model if isinstance(model := self.flags.get("model"), str) else ""

    def size(self, kind: str) -> int:
        return number(self.flags.get(f"{kind}-parallel-size")) or 1

    @property
    def world(self) -> int:
        return math.prod(map(self.size, SIZES))

    @property
    def lacks_head(self) -> bool:
        return bool(_rank(self.head))

    @cached_property
    def hardware(self) -> Hardware:
        """Variables are copied from page to page, so they count last, unless only one maker has them."""
        node, label = self.nodes[0], self.head.label
        flags = [self.flags.get(name) for name in ("quantization", "device", "attention-backend")]
        shown = shown_by(str([*node.env, *node.ray, *flags]))
        own_container = self.head.container and self.head.container.hardware.platforms
        if shown.is_foreign and not own_container:
            return shown
        if node.container and node.container.hardware.platforms:
            own = node.container.hardware
            # One that the page shows apart may be one of several, taken for the user's cards.
            is_sure = node.container is self.head.container or node.container.block is self.head.block
            return label.refined(own if is_sure else Hardware(own.platforms))
        return label if label.platforms else shown

    @cached_property
    def role(self) -> Role | None:
        transfer = self.transfer
        for role, (kv_role, _) in _ROLES.items():
            if kv_role in str(transfer.get("kv_role") or self.flags.get(FLAG)):
                return role
        # Both halves may say kv_both, and only the page tells them apart.
        for words in self.head.headings if transfer else ():
            if len(roles := [role for role in _ROLES if re.search(_ROLES[role][1], words, re.I)]) == 1:
                return roles[0]
        return None

    @property
    def transfer(self) -> Flags:
        dotted = {
            name.partition(".")[2]: one for name, one in self.flags.items() if name.startswith(f"{FLAG}.")
        }
        return mapping(self.flags.get(FLAG)) | dotted

    def hosts_for(self, world: int) -> int | None:
        """How many hosts it is written for, where its command says so."""
        data, local = (number(self.flags.get(f"data-parallel-size{end}")) for end in ("", "-local"))
        if number(self.flags.get("nnodes")):
            return number(self.flags["nnodes"])
        if data and local:
            return max(1, data // local)
        if "data-parallel-rank" in self.flags:
            # The command is one rank's, and so are its cards.
            return None
        head = self.nodes[0]
        cards = self.cards_per_host or number(head.ray.get("num-gpus"))
        # A container that is shown once for a whole page says little of this server.
        cards = cards or len(head.cards if self.head.container or self.rays else head.visible)
        if cards and (world > cards or not self.rays):
            return max(1, world // cards)
        return None

    @cached_property
    def hosts(self) -> int | None:
        """The same, by all that the page says."""
        if (count := self.hosts_for(self.world)) or len(self.nodes) > 1:
            return count or len(self.nodes)
        return 1 if self._on_hosts and not _SEVERAL_HOSTS.search(self._on_hosts) else None

    @property
    def _on_hosts(self) -> str:
        """The nearest heading that speaks of one host, or of several."""
        said = [*self.head.headings, *(title.text for title in reversed(self.head.block.titles))]
        return next((one for one in said if _ONE_HOST.search(one) or _SEVERAL_HOSTS.search(one)), "")

    @property
    def spans_hosts(self) -> bool:
        if self.hosts:
            return self.hosts > 1
        is_template = UNKNOWN in str([self.flags.get(flag) for flag in (*_RANK_FLAGS, "nnodes")])
        # Where a host may have 16 cards, the heading tells two hosts of 8 from one.
        is_large = self.world > (Hardware() if self._on_hosts else self.hardware).most_cards
        return is_template or is_large or self.lacks_head or (bool(self.rays) and self.world > 1)


def servers_of(found: Found, options: Options) -> list[Server]:
    """In the page's order."""
    commands = [command for command in found.serves if not command.is_fragment]
    servers = [Server([command]) for command in commands if not _rank(command)]
    for worker in filter(_rank, commands):
        if server := _head_for(worker, servers, commands):
            server.commands = sorted([*server.commands, worker], key=_rank)
        else:
            servers.append(Server([worker]))
    servers.sort(key=lambda server: commands.index(server.head))
    for server in servers:
        server.cards_per_host = found.cards_per_host
        server.rays = _rays_for(server, servers, found)
        _place(server, found, options)
    return servers


def _rank(command: Command) -> float:
    """A worker whose rank is a variable comes after those whose rank is known."""
    rank = next(filter(None, (number(command.flags.get(flag)) for flag in _RANK_FLAGS)), 0)
    return rank or (float("inf") if command.flags.get("headless") else 0)


def _head_for(worker: Command, servers: list[Server], order: list[Command]) -> Server | None:
    own = Server([worker])

    def is_open(server: Server) -> bool:
        has_ranks = server.size("data") > 1 or {"nnodes", "data-parallel-size"} & server.flags.keys()
        is_taken = _rank(worker) in map(_rank, server.commands) and _rank(worker) < float("inf")
        is_alike = server.head.label.fits(worker.label) and server.role == own.role
        return bool(has_ranks or len(servers) == 1) and is_alike and not is_taken

    def nearness(server: Server) -> tuple[object, ...]:
        distance = order.index(worker) - order.index(server.head)
        same = [server.size(kind) == own.size(kind) for kind in SIZES]
        return len(worker.block.shared_titles(server.head.block)), all(same), distance > 0, -abs(distance)

    return max(filter(is_open, servers), key=nearness, default=None)


def _rays_for(server: Server, servers: list[Server], found: Found) -> list[Command]:
    """One Ray cluster: the last that is started before the server."""
    backend = server.flags.get("distributed-executor-backend") or server.flags.get("data-parallel-backend")
    if len(server.commands) > 1 or backend not in (None, "ray"):
        return []
    clusters: list[list[Command]] = []
    for ray in (ray for ray in found.rays if ray.label.fits(server.head.label)):
        if not clusters or (ray.flags.get("head") and any(one.flags.get("head") for one in clusters[-1])):
            clusters.append([])
        clusters[-1].append(ray)
    if len(servers) == 1 or not clusters:
        return clusters[-1] if clusters else []
    before = [cluster for cluster in clusters if cluster[0].place <= server.head.place]
    if backend == "ray":
        return (before or clusters[:1])[-1]
    if not before or server.world == 1 or "nnodes" in server.flags:
        return []
    # Without the flag, only the first server after Ray's start uses it, and its likes in that section.
    first = next(other for other in servers if before[-1][0].place <= other.head.place)
    is_own = first.head.block.titles == server.head.block.titles and first.world == server.world
    return before[-1] if is_own and not any(map(_ONE_HOST.search, server.head.headings)) else []


def _place(server: Server, found: Found, options: Options) -> None:
    ray_head = next((ray for ray in server.rays if ray.flags.get("head")), None)
    workers = [ray for ray in server.rays if "address" in ray.flags]
    for index, command in enumerate([*server.commands, *workers]):
        ray = command if command in workers else None if index else ray_head
        container = (ray and ray.container) or command.container
        if container is None:
            idle = _idle_containers(command, found, options)
            if len({one.image for one in idle}) > 1 and not index:
                server.rivals = idle
            # Each node may have a `docker run` of its own.
            same = [one for one in idle if one.image == idle[0].image]
            unused = [one for one in same if one not in (node.container for node in server.nodes)]
            container = next(iter(unused + same), server.nodes[0].container if index else None)
        env = (container.env if container else {}) | (ray.env if ray else {}) | command.env
        login = command.login or (container.login if container else None)
        flags = None if command in workers else command.flags
        server.nodes.append(Node(flags, container, env, ray.flags if ray else {}, login))


def _idle_containers(command: Command, found: Found, options: Options) -> list[Container]:
    """Those that a bare command may be typed in, all equally near to it."""
    label, block = command.label, command.block

    def suits(container: Container) -> bool:
        hardware, is_inside = container.hardware, block.is_under(container.block.titles)
        if hardware.is_foreign or hardware.platform == "cpu":
            is_beside = (
                is_inside and container.place <= command.place and container.block.titles == block.titles
            )
            return bool(hardware.platforms & label.platforms) or (is_beside and not label.platforms)
        return hardware.fits(label)

    def nearness(container: Container) -> tuple[object, ...]:
        since = sum(container.place < other.place < command.place for other in found.serves)
        return (
            container.hardware.fits(options.wanted),
            container.image == options.image,
            "vllm" in container.image.lower(),
            container.place <= command.place or container.place.file != command.place.file,
            len(block.shared_titles(container.block)),
            -since,
        )

    idle = [one for one in found.containers if one.is_idle]
    only_one = idle if len(found.containers) == 1 and len(found.serves) == 1 and not block.titles else []
    fitting = [one for one in idle if one.runs_engine and suits(one)] or only_one
    best = max(map(nearness, fitting), default=None)
    return [one for one in fitting if nearness(one) == best]
