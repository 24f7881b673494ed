"""Rules that span a stack's groups and its router."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import TYPE_CHECKING

from ..platforms import platform_for
from . import pair_rules
from .errors import Fault, shortened

if TYPE_CHECKING:
    from .router import Router
    from .stack import ClusterSpec

Groups = Mapping[str, "ClusterSpec"]
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def hosts_are_known(stack: ClusterSpec) -> Iterator[Fault]:
    lists = {f"groups.{name}.hosts": [own.name for own in one.hosts] for name, one in stack.groups.items()}
    lists |= {"router.hosts": stack.router.hosts} if stack.router else {}
    known = dict.fromkeys(host.name for host in stack.hosts)
    for key, names in lists.items():
        first: dict[str, int] = {}
        for index, name in enumerate(names):
            if name not in known:
                advice = f"Name one of {shortened(', '.join(known), 200)}."
                yield Fault(f"{key}[{index}]", f"no host is called `{name}`. {advice}")
            elif first.setdefault(name, index) != index:
                yield Fault(f"{key}[{index}]", f"{name} is named twice. Name each host once.")
    used = {name for names in lists.values() for name in names}
    used |= {stack.monitoring.host} if stack.monitoring else set()
    for index, name in enumerate(known if stack.groups else ()):
        if name not in used:
            yield Fault(f"hosts[{index}]", f"{name} is in no group. Add it to one, or remove it.")


def between(stack: ClusterSpec, groups: Groups) -> Iterator[Fault]:
    paused = {name for name, group in stack.groups.items() if group.paused}
    yield from _shared_hosts({name: spec for name, spec in groups.items() if name not in paused})
    yield from _shared_names(groups)
    yield from _roles(stack, groups)
    yield from pair_rules.faults(groups, stack.router)
    yield from _sources(stack, groups)
    if stack.router:
        yield from _router(stack, stack.router, groups)


def _shared_hosts(groups: Groups) -> Iterator[Fault]:
    cards: dict[tuple[str, int], str] = {}
    ports: dict[tuple[str, int], str] = {}
    for name, spec in groups.items():
        for index, host in enumerate(spec.hosts):
            owners = {cards.setdefault((host.name, card), name) for card in platform_for(spec).cards(host)}
            if others := sorted(owners - {name}):
                problem = f"uses cards of {host.name} that the group {others[0]} uses too."
                advice = f"Give each group its own there, as in `{{name: {host.name}, devices: 4-7}}`."
                yield Fault(f"groups.{name}.hosts[{index}]", f"{problem} {advice}")
                break
        else:
            for key, port in head_ports(spec).items():
                if (owner := ports.setdefault((spec.hosts[0].name, port), name)) != name:
                    problem = f"the group {owner} has the port {port} on {spec.hosts[0].name} too."
                    yield Fault(f"groups.{name}.{key}", f"{problem} Set another here.")


def head_ports(spec: ClusterSpec) -> dict[str, int]:
    between_hosts = spec.serve.ports if len(spec.hosts) > 1 else ()
    return {"serve.port": spec.serve.port} | {f"serve.ports.{key}": port for key, port in between_hosts}


def _shared_names(groups: Groups) -> Iterator[Fault]:
    meanings = defaultdict(set)
    for model in (spec.model for spec in groups.values()):
        for name in model.names:
            meanings[name].add((model.served_name, model.task))
    disputed = {name for name, found in meanings.items() if len(found) > 1}
    rivals = [(group, spec) for group, spec in groups.items() if disputed.intersection(spec.model.names)]
    for (first, one), (second, other) in combinations(rivals, 2):
        name = one.model.served_name
        if name == other.model.served_name and one.model.task != other.model.task:
            problem = f"{name} is also the group {first}'s name for a model with the task {one.model.task}."
            yield Fault(f"groups.{second}.model.name", f"{problem} Give each model its own name.")
        for shared in sorted({*one.model.names} & {*other.model.names}):
            if name != other.model.served_name:
                problem = f"clients ask for {shared} here, and for another model by it in the group {first}."
                yield Fault(f"groups.{second}.model", f"{problem} Give the adapter a name of its own.")


def _roles(stack: ClusterSpec, groups: Groups) -> Iterator[Fault]:
    by_model = defaultdict(list)
    for name, group in stack.groups.items():
        by_model[groups[name].model.served_name].append((name, group.role))
    for model, members in by_model.items():
        roles = {role for _, role in members}
        first, role = next(((name, role) for name, role in members if role), ("", None))
        if role is None:
            continue
        key = f"groups.{first}.role"
        if missing := sorted({"prefill", "decode"} - roles):
            yield Fault(key, f"no group of {model} has the role {missing[0]}. Add one, or remove this.")
        elif plain := [name for name, own in members if own is None]:
            yield Fault(f"groups.{plain[0]}.role", f"missing, and other groups of {model} have one. Set it.")
        elif not stack.router:
            yield Fault(key, f"prefill and decode need a router. Add `router: {{hosts: [{_head(stack)}]}}`.")


def _sources(stack: ClusterSpec, groups: Groups) -> Iterator[Fault]:
    models = {"model": stack.model} | {
        f"groups.{name}.model": group.model for name, group in stack.groups.items() if group.model
    }
    for key, model in models.items() if stack.groups else ():
        if model.from_host is None:
            continue
        having = [host.name for one in groups.values() if one.model.path == model.path for host in one.hosts]
        if having and model.from_host not in having:
            advice = f"Name one of {shortened(', '.join(dict.fromkeys(having)), 200)}."
            yield Fault(f"{key}.fromHost", f"{model.from_host} is in no group of this model. {advice}")


def _router(stack: ClusterSpec, router: Router, groups: Groups) -> Iterator[Fault]:
    hosts, ports = router.hosts, {"router.port": router.port, "router.metricsPort": router.scraped_port}
    if router.port == router.scraped_port:
        yield Fault("router.metricsPort", f"{router.port} is router.port too. Change one of them.")
    for name, spec in groups.items():
        head, prefix = spec.hosts[0].name, f"groups.{name}." if stack.groups else ""
        for key, port in ports.items():
            if head in hosts and port in head_ports(spec).values():
                yield Fault(key, f"the group {name} has the port {port} on {head}. Change one of them.")
        if spec.serve.host in LOOPBACK and set(hosts) != {head}:
            problem = f"a router on another host cannot reach {spec.serve.host} on {head}."
            yield Fault(f"{prefix}serve.host", f"{problem} Remove it, or name an address that they reach.")
    address = router.address
    for host in stack.hosts:
        if address and address in (host.address, host.cluster_address):
            yield Fault("router.address", f"{address} is {host.name}'s own. Name one that no machine has.")


def _head(stack: ClusterSpec) -> str:
    return stack.hosts[0].name
