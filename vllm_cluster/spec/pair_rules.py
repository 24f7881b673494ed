"""Rules for the groups of a model that is split into prefill and decode."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import TYPE_CHECKING, Any

from ..agent.engine.vllm_versions import FIRST_WITH, lacks
from ..contract.split import PORTS_OF_SPLIT
from ..platforms import platform_for, vllm_release
from ..platforms.connector import FLAG, HOST_VARIABLE, Connector
from .errors import Fault

if TYPE_CHECKING:
    from .router import Router
    from .stack import ClusterSpec

Halves = Mapping[str, Connector]
"""By group."""

# vLLM's handshake compares what these decide.
_COMPARED_FLAGS = ("dtype", "kv-cache-dtype", "attention-backend", "disable-hybrid-kv-cache-manager")
_COMPARED_VARIABLES = ("VLLM_ATTENTION_BACKEND",)
_LAST_PORT = 65000
_RANDOM_PORTS = 20000


def faults(groups: Mapping[str, ClusterSpec], router: Router | None) -> Iterator[Fault]:
    halves = {name: found for name, spec in groups.items() if (found := platform_for(spec).connector)}
    alone = [
        Fault(f"groups.{name}.{key}", message)
        for name, connector in halves.items()
        for key, message in (*_unfit(connector), *_contradictions(connector))
    ]
    yield from alone
    if not alone:
        yield from _shared_ports(groups, halves)
        yield from _smg_ports(router, groups, halves) if router and halves else ()
    for model in dict.fromkeys(one.spec.model.served_name for one in halves.values()):
        own = {name: one for name, one in halves.items() if one.spec.model.served_name == model}
        yield from _differences(own)
        yield from _shapes(own)


def compared(spec: ClusterSpec) -> dict[str, Any]:
    """By key, what must be the same in all groups of the model."""
    args = {name: value for name, value in spec.serve.args.items() if value != "auto"}
    return {
        "container.image": spec.container.image,
        "model.path": spec.model.path,
        "model.patches": spec.model.patches,
        **{f"serve.args.{name}": args.get(name) for name in _COMPARED_FLAGS},
        **{f"serve.env.{name}": spec.serve.env.get(name) for name in _COMPARED_VARIABLES},
    }


def _unfit(connector: Connector) -> Iterator[Fault]:
    spec = connector.spec
    if spec.model.task != "generate":
        yield Fault("role", f"a model with the task {spec.model.task} has no decode phase. Remove the role.")
    if lacks(release := vllm_release(spec.container.image), "prefill-decode"):
        needed = FIRST_WITH["prefill-decode"]
        yield Fault("container.image", f"it has vLLM {release}, and a role needs {needed}. Use a newer one.")
    if spec.serve.tls:
        yield Fault("serve.tls", "smg reaches a group with a role over plain HTTP. Use router.tls instead.")
    if connector.pairing.role == "decode" and spec.serve.parallel.pipeline > 1:
        yield Fault("serve.parallel.pipeline", "vLLM cannot send KV to a pipeline. Use tensor or data.")
    if HOST_VARIABLE in spec.serve.env:
        yield Fault(f"serve.env.{HOST_VARIABLE}", "this is derived from hosts[].clusterAddress. Remove it.")
    for index, host in enumerate(spec.hosts):
        if connector.port_key.removeprefix("serve.env.") in host.env:
            yield Fault(f"hosts[{index}].env", f"a group has one such port. Set {connector.port_key}.")


def _contradictions(connector: Connector) -> Iterator[Fault]:
    key, given = f"serve.args.{FLAG}", connector.given()
    if not isinstance(given, dict):
        yield Fault(key, "it should be a map of keys. With a role it can also be left out.")
        return
    yield from _overridden(key, connector.fixed(), given)
    if "engine_id" in given:
        yield Fault(f"{key}.engine_id", "each engine needs a new id at each start, and makes one. Remove it.")
    port = connector.chosen_port()
    if port is not None and not (str(port).isdecimal() and 0 < int(str(port)) <= _LAST_PORT):
        yield Fault(connector.port_key, f"found `{port}`. Name a port from 1 to {_LAST_PORT}, or remove it.")


def _overridden(key: str, derived: Any, given: Any) -> Iterator[Fault]:
    if isinstance(derived, dict) and isinstance(given, dict):
        for name in sorted(derived.keys() & given.keys()):
            yield from _overridden(f"{key}.{name}", derived[name], given[name])
    elif derived != given:
        yield Fault(key, f"the group's role makes this `{derived}`. Remove it here.")


def _shared_ports(groups: Mapping[str, ClusterSpec], halves: Halves) -> Iterator[Fault]:
    owners: dict[tuple[str, int], str] = {}
    for name, spec in groups.items():
        between_hosts = dict(spec.serve.ports).values() if len(spec.hosts) > 1 else ()
        owners |= {(spec.hosts[0].name, port): name for port in (spec.serve.port, *between_hosts)}
    for name, connector in halves.items():
        hosts = enumerate(connector.spec.hosts)
        wanted = [(host.name, port) for index, host in hosts for port in connector.ports(index).values()]
        for host, port in [place for place in wanted if place in owners][:1]:
            problem = f"KV would use the port {port} on {host}, which the group {owners[host, port]} has."
            yield Fault(f"groups.{name}.{connector.port_key}", f"{problem} Set another here.")
        owners |= dict.fromkeys(wanted, name)


def _smg_ports(router: Router, groups: Mapping[str, ClusterSpec], halves: Halves) -> Iterator[Fault]:
    count = PORTS_OF_SPLIT * len({one.spec.model.served_name for one in halves.values()})
    wanted = range(router.smg_port, router.smg_port + count)
    owners = {router.port: "router.port", router.scraped_port: "router.metricsPort"}
    for name, spec in groups.items():
        own = (
            [spec.serve.port, *dict(spec.serve.ports).values()] if spec.hosts[0].name in router.hosts else []
        )
        for index, host in enumerate(spec.hosts if name in halves else ()):
            own += halves[name].ports(index).values() if host.name in router.hosts else []
        owners |= dict.fromkeys(own, f"the group {name}")
    problem = f"smg needs the ports {wanted[0]} to {wanted[-1]}"
    if wanted[-1] >= _RANDOM_PORTS:
        problem += f", and from {_RANDOM_PORTS} on Mooncake and the kernel take ports at random."
        yield Fault("router.smgPort", f"{problem} Name a lower one.")
    for port in [port for port in wanted if port in owners][:1]:
        yield Fault("router.smgPort", f"{problem}, and {owners[port]} has {port}. Name another.")


def _differences(halves: Halves) -> Iterator[Fault]:
    def shared(spec: ClusterSpec) -> dict[str, Any]:
        return compared(spec) | {"model.adapters": sorted(spec.model.names)}

    (first, wanted), *others = ((name, shared(one.spec)) for name, one in halves.items())
    for name, own in others:
        for key in (key for key in wanted if own[key] != wanted[key]):
            problem = f"differs from that of the group {first}, so KV could not move between them."
            yield Fault(f"groups.{name}.{key}", f"{problem} Give all groups of the model the same.")


def _shapes(halves: Halves) -> Iterator[Fault]:
    connector = next(iter(halves.values()))
    prefills, decodes = (
        [(name, one.spec.serve.parallel) for name, one in halves.items() if one.pairing.role == role]
        for role in ("prefill", "decode")
    )
    for (first, prefill), (second, decode) in product(prefills, decodes):
        if need := connector.tensor_need(prefill, decode):
            problem = f"is {decode.tensor}, and {prefill.tensor} in the prefill group {first}."
            yield Fault(f"groups.{second}.serve.parallel.tensor", f"{problem} {need}. Change one of them.")
    for half in (prefills, decodes) if connector.states_shapes else ():
        for (first, one), (second, other) in combinations(half, 2):
            if (one.tensor, one.pipeline, one.data) != (other.tensor, other.pipeline, other.data):
                problem = f"differs from that of the group {first}, which has the same role."
                advice = f"{connector.name} knows one shape for each role. Give both the same."
                yield Fault(f"groups.{second}.serve.parallel", f"{problem} {advice}")
