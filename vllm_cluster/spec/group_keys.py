"""A group's own keys: those of a stack that has this group alone."""

from collections.abc import Mapping

from ..agent.checks import waivers
from ..agent.engine.patches import merge_patch
from .flags import normalise_flags
from .groups import DEFAULT_GROUP, Group
from .serve import Ports, Serve
from .values import Document


def in_order(groups: Mapping[str, Group], hosts: list[str]) -> list[str]:
    """As their heads stand in `hosts`, since Pulumi does not keep the order of a map."""
    positions = {host: index for index, host in enumerate(hosts)}

    def place(name: str) -> tuple[object, ...]:
        group = groups[name]
        head, is_pooling = group.hosts[0], bool(group.model and group.model.task != "generate")
        return positions[head.name], name != DEFAULT_GROUP, is_pooling, head.devices or [], name

    return sorted(groups, key=place)


def keys_of_group(stack: Document, by_name: Mapping[str, Document], name: str, group: Group) -> Document:
    """`stack` is valid, and in one spelling. `by_name` has its hosts."""
    config = {key: value for key, value in stack.items() if key not in ("groups", "router", "monitoring")}
    config["hosts"] = [_host(by_name[own.name], group, index) for index, own in enumerate(group.hosts)]
    if group.model:
        config |= {"model": group.model.model_dump(by_alias=True, exclude_defaults=True), "serve": {}}
    config["container"] = merge_patch(config["container"], group.container)
    config["serve"] = merge_patch(config.get("serve", {}), _serve_patch(group.serve))
    if name != DEFAULT_GROUP and (cards := config["hosts"][0].get("devices")):
        config["serve"] = merge_patch(config["serve"], _moved_ports(config["serve"], group.serve, cards[0]))
    members = {own.name for own in group.hosts}

    def is_other(host: str | None) -> bool:
        return host in by_name and host not in members

    if is_other(config["model"].get("fromHost")):
        config["model"] = merge_patch(config["model"], {"fromHost": None})
    waive = config.get("checks", {}).get("waive", [])
    config["checks"] = {"waive": [one for one in waive if not is_other(waivers.parse(one)[0])]}
    return config


def _host(host: Document, group: Group, index: int) -> Document:
    # The host's own path is that of the stack's model.
    inherited = merge_patch(host, {"modelPath": None}) if group.model else host
    return dict(merge_patch(inherited, group.hosts[index].model_dump(by_alias=True, exclude_defaults=True)))


def _serve_patch(patch: Document) -> Document:
    """With its flags in the stack's spelling, so that each meets the one that it replaces."""
    if not isinstance(args := patch.get("args"), dict):
        return patch
    removed = normalise_flags({name: True for name in args if args[name] is None and "." not in name})
    given = {name: value for name, value in args.items() if value is not None or "." in name}
    return patch | {"args": dict.fromkeys(removed) | normalise_flags(given)}


def _moved_ports(serve: Document, own: Document, first_card: int) -> Document:
    """By its first card, so that groups can share a head, and a new one moves no other's ports."""
    if not first_card:
        return {}
    moved: Document = {}
    if "port" not in own:
        moved["port"] = serve.get("port", Serve().port) + first_card
    ports, chosen = serve.get("ports", {}), own.get("ports") or {}
    if isinstance(ports, dict):
        inherited = Ports().model_dump() | ports
        moved["ports"] = {key: at + first_card for key, at in inherited.items() if key not in chosen}
    return moved
