"""Several servers as the groups of one stack."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

from ..platforms.connector import FLAG
from ..spec.router import Router
from ..spec.serve import Serve
from ..spec.values import Document
from .documents import mapping
from .found import Found
from .launches import Launch
from .notes import ImportRefused, Notes
from .options import SIZES, Options
from .servers import Server
from .values import number, without_empty

_DERIVED_SETTINGS = ("kv_connector", "kv_role", "kv_port", "engine_id")
_EXTRA = "kv_connector_extra_config"
_OF_THE_MACHINE = ("address", "clusterAddress", "ssh")


def without_pairing(server: Server, notes: Notes) -> None:
    """Takes out of a prefill or decode server what its group's role gives it."""
    kept = {key: value for key, value in server.transfer.items() if key not in _DERIVED_SETTINGS}
    kept[_EXTRA] = {
        key: one for key, one in mapping(kept.get(_EXTRA)).items() if key not in ("prefill", "decode")
    }
    for node in server.nodes:
        if node.flags is not None and server.transfer:
            for name in [name for name in node.flags if name.partition(".")[0] == FLAG]:
                del node.flags[name]
            node.flags |= without_empty({FLAG: without_empty(kept)})
    notes.add("derived", "the KV connector, its ports and the halves' sizes, from each group's role")


def hosts_of_servers(launch: Launch, options: Options, notes: Notes) -> list[Options]:
    """For each server, the options with its share of the hosts."""
    if options.parallel or (options.model and len({server.model for server in launch.servers}) > 1):
        raise ImportRefused(
            f"The launch has {len(launch.servers)} servers, and --model and the sizes are for one. "
            "Leave them out, and edit the groups in the stack file."
        )
    told = [node.login or node.address for server in launch.servers for node in server.nodes]
    hosts = list(options.hosts or (dict.fromkeys(map(str, told)) if all(told) else ()))
    layout = next((one for one in launch.machines() if max(map(max, one)) + 1 == len(hosts)), None)
    if layout is None:
        kind = "prefill and decode servers" if launch.is_split else "servers"
        counts = " or ".join(map(str, launch.host_counts()))
        notes.ask(
            f"The launch has {len(launch.servers)} {kind}. Pass --hosts with {counts} host(s), in order."
        )
        notes.refuse_if_asked()
    return [replace(options, hosts=[hosts[index] for index in own]) for own in layout or []]


def as_groups(launch: Launch, stacks: list[Document], found: Found, notes: Notes) -> Document:
    """`stacks` has, for each server, the keys of a stack that has it alone."""
    machines: dict[str, Document] = {}
    for host in (host for stack in stacks for host in stack["hosts"]):
        own = {key: host[key] for key in _OF_THE_MACHINE if key in host}
        machines.setdefault(_identity(host), {"name": f"host{len(machines) + 1}"} | own)
    _share_cards(launch, stacks, notes)
    for stack in stacks:
        # A group's ports move with its first card, unless it names them.
        stack["serve"] = {"port": Serve().port} | stack["serve"]
        for name in ("VLLM_NIXL_SIDE_CHANNEL_HOST", "VLLM_NIXL_SIDE_CHANNEL_PORT") if launch.is_split else ():
            for section in (stack["serve"], *stack["hosts"]):
                section.get("env", {}).pop(name, None)
    is_one_model = all(stack["model"] == stacks[0]["model"] for stack in stacks)
    container = {"image": stacks[0]["container"]["image"]} | _common([one["container"] for one in stacks])
    top: Document = {"hosts": list(machines.values()), "container": container}
    if is_one_model:
        shared = _common([stack["serve"] for stack in stacks])
        top |= {
            "model": stacks[0]["model"],
            "serve": {key: one for key, one in shared.items() if key not in ("port", "ports")},
        }
    groups = {}
    for name, server, stack in zip(_names(launch, stacks), launch.servers, stacks, strict=True):
        group = {
            "role": server.role if launch.is_split else None,
            "hosts": [_group_host(host, machines) for host in stack["hosts"]],
            "container": _beyond(stack["container"], container),
            "model": None if is_one_model else stack["model"],
            "serve": _beyond(stack["serve"], top.get("serve", {})),
        }
        groups[name] = without_empty(group)
    notes.add(
        "check",
        f"the input runs {len(groups)} servers together, which are now the groups {', '.join(groups)}",
    )
    return top | {"groups": groups, "router": _router(launch, stacks, found, notes)}


def _identity(host: Document) -> str:
    return f"{host['address']}:{host.get('ssh', {}).get('port')}"


def _group_host(host: Document, machines: dict[str, Document]) -> Document | str:
    own = without_empty({key: host.get(key) for key in ("devices", "modelPath", "env")})
    name: str = machines[_identity(host)]["name"]
    return {"name": name} | own if own else name


def _share_cards(launch: Launch, stacks: list[Document], notes: Notes) -> None:
    """Groups on one host need cards of their own."""
    sharing = defaultdict(list)
    for server, stack in zip(launch.servers, stacks, strict=True):
        world = math.prod(stack["serve"].get("parallel", {}).get(kind, 1) for kind in SIZES)
        for host in stack["hosts"]:
            needed = world // len(stack["hosts"])
            is_told = len(server.nodes[0].cards) >= needed and (
                server.nodes[0].visible or server.head.container
            )
            sharing[_identity(host)].append((host, needed, is_told))
    for members in (members for members in sharing.values() if len(members) > 1):
        told = [
            host.setdefault("devices", list(range(needed))) for host, needed, is_told in members if is_told
        ]
        taken = Counter(card for cards in told for card in cards)
        if shared := [card for card, users in taken.items() if users > 1]:
            raise ImportRefused(
                f"Two servers share card {shared[0]} of one host, and each group needs cards of its own. "
                "Give them different cards in the input, or pass --hosts with one for each."
            )
        free = (card for card in count() if card not in taken)
        for host, needed, is_told in members:
            if not is_told:
                host["devices"] = [next(free) for _ in range(needed)]
                notes.add(
                    "check",
                    "the input does not say which cards each server has. They got the free ones in turn",
                )


def _names(launch: Launch, stacks: list[Document]) -> list[str]:
    def name(server: Server, model: Document) -> str:
        served = re.sub(r"[^a-z0-9]+", "-", (model.get("name") or model["path"]).rpartition("/")[2].lower())
        word = served[:28].strip("-")
        return (launch.is_split and server.role) or (
            word if word not in ("", "host", "router", "monitoring") else "model"
        )

    names = [name(server, stack["model"]) for server, stack in zip(launch.servers, stacks, strict=True)]
    return [
        one if names.count(one) == 1 else f"{one}-{names[: at + 1].count(one)}"
        for at, one in enumerate(names)
    ]


def _common(sections: list[Document]) -> Document:
    """A flag's or a variable's value is shared whole, or not at all."""
    first, *others = sections
    common = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    for key in ("args", "env"):
        if key in first and key not in common:
            same = (
                pair
                for pair in first[key].items()
                if all(pair in other.get(key, {}).items() for other in others)
            )
            common[key] = dict(same)
    return without_empty(common)


def _beyond(section: Document, common: Document) -> Document:
    own = {key: value for key, value in section.items() if common.get(key) != value}
    for key in own.keys() & {"args", "env"}:
        own[key] = {name: value for name, value in own[key].items() if name not in common.get(key, {})}
    return without_empty(own)


def _router(launch: Launch, stacks: list[Document], found: Found, notes: Notes) -> Document:
    """In place of the page's own proxy: the first one after the servers."""
    start = launch.servers[0].head.block.place
    commands = (
        words for block, words in found.others if block.place >= start or block.place.file != start.file
    )
    proxy = next((words for words in commands if re.search("proxy|router", " ".join(words[:3]))), None)
    if not proxy and not launch.is_split:
        return {}
    told = re.search(r"--port[= ](\d+)", " ".join(proxy or []))
    taken = {stack["serve"]["port"] for stack in stacks}
    usual = Router(hosts=["any"]).port
    port = next(one for one in count((told and number(told[1])) or usual) if one not in taken)
    notes.add(
        "check", f"clients use the stack's own router, on port {port} of host1, and no proxy of the page"
    )
    return {"hosts": ["host1"]} | ({"port": port} if port != usual else {})
