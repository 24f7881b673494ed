"""The stack's hosts: how many, where, and with which cards."""

from ..spec.values import Document
from .nodes import Node
from .notes import Notes
from .options import Options
from .servers import Server
from .values import address, is_placeholder, number


def host_name(index: int) -> str:
    return {0: "head", 1: "worker"}.get(index, f"worker{index}")


def hosts_for(server: Server, world: int, options: Options, notes: Notes) -> list[Document]:
    nodes, count = server.nodes, server.hosts_for(world)
    inner = [nodes[0].address or _head_address(nodes), *(node.address for node in nodes[1:])]
    if (nodes[0].flags or {}).get("headless"):
        inner = [_head_address(nodes), *(node.address for node in nodes)]
        nodes = [Node(None, None), *nodes]
    told = [_login(node) or at for node, at in zip(nodes, inner, strict=True)]
    logins = list(options.hosts) or [login for login in told if login]
    if not options.hosts and (not all(told) or len(set(told)) != (count or len(told))):
        wanted = f"{count} hosts" if (count or 0) > 1 else "the hosts" if count is None else "the host"
        notes.ask(
            f"The addresses are not all there. Pass --hosts with {wanted}, the head first: --hosts A,B."
        )
        return []
    _compare_count(server, count, len(logins), world, options, notes)
    hosts = [_host(index, login) for index, login in enumerate(logins)]
    if not all("user" in host.get("ssh", {}) for host in hosts):
        notes.add("check", "no login is named. Set ssh.user, since the hosts' state folder depends on it")
    for host, node, at in zip(hosts, nodes, inner, strict=False):
        if at and at != host["address"] and host["address"] == (_login(node) or "").rpartition("@")[2]:
            host["clusterAddress"] = at
        elif at and at != host["address"]:
            notes.add(
                "check",
                f"{host['name']} has {at} in the input. To keep that, set its clusterAddress",
            )
    for index, host in enumerate(hosts):
        host |= _devices(nodes[min(index, len(nodes) - 1)], world // len(hosts), notes)
    return hosts


def _compare_count(
    server: Server, count: int | None, given: int, world: int, options: Options, notes: Notes
) -> None:
    is_too_many = world // given > server.hardware.refined(options.wanted).most_cards and not options.parallel
    if is_too_many and ((count or 0) > given or options.cards.families):
        notes.ask(
            f"The launch needs {world} cards, too many for {given} host(s). Pass more --hosts, or --tensor."
        )
    elif count and count != given:
        notes.add("check", f"the input describes {count} host(s), and the stack has {given}")
    elif is_too_many:
        notes.add(
            "check",
            f"the stack needs {world // given} cards in each host. If yours have fewer, name more --hosts",
        )
    elif given > 1 and not server.spans_hosts and not options.parallel:
        notes.add(
            "check", f"the input names no second host, and the stack spreads its {world} cards over {given}"
        )


def _head_address(nodes: list[Node]) -> str | None:
    flags = nodes[0].flags or {}
    told = [flags.get("data-parallel-address"), flags.get("master-addr"), nodes[-1].ray.get("address")]
    return next(filter(None, map(address, told)), None)


def _login(node: Node) -> str | None:
    return node.login if node.login and not is_placeholder(node.login) else None


def _host(index: int, login: str) -> Document:
    """From [USER@]ADDRESS[:PORT]."""
    user, _, rest = login.rpartition("@")
    at, _, port = rest.partition(":")
    ssh = {key: value for key, value in {"user": user, "port": number(port) or port}.items() if value}
    return {"name": host_name(index), "address": at} | ({"ssh": ssh} if ssh else {})


def _devices(node: Node, needed: int, notes: Notes) -> Document:
    cards = node.cards[:needed]
    if cards and len(cards) < needed:
        notes.add(
            "check", f"the input gives a host {len(cards)} card(s), and the stack uses {needed} on each"
        )
    return {"devices": sorted(cards)} if len(cards) == needed and sorted(cards) != list(range(needed)) else {}
