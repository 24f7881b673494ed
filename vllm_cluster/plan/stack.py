"""A whole stack: a plan for each group, and the routers in front of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ..contract.monitoring import GRAFANA, LOOPBACK
from ..contract.router import Route
from ..spec import ClusterSpec
from ..spec.groups import DEFAULT_GROUP
from ..spec.stack import specs_of_groups
from . import kv_transfer
from .build import build_plan, place_of
from .sharing import with_shared_hosts
from .types import Login, Place, Plan

ROUTER, MONITORING = "router", "monitoring"


@dataclass(frozen=True)
class StackPlan:
    cluster: str
    spec: ClusterSpec
    groups: list[Plan]
    """In their order, with the paused ones."""
    routers: list[Place]
    monitoring: Place | None = None

    @property
    def active(self) -> list[Plan]:
        return [plan for plan in self.groups if not plan.paused]

    @property
    def is_plain(self) -> bool:
        """One engine, with nothing in front of it."""
        return not self.spec.groups and not self.routers

    @property
    def router_cluster(self) -> str:
        """Names the routers' folder and containers."""
        return with_group(self.cluster, ROUTER)

    @property
    def monitoring_cluster(self) -> str:
        return with_group(self.cluster, MONITORING)

    @property
    def routes(self) -> list[Route]:
        return list(map(route_of, self.active))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(name for route in self.routes for name in route.models))

    @property
    def origin(self) -> str:
        router = self.spec.router
        if router is None:
            return self.groups[0].origin
        host = router.hostname or router.address or self.routers[0].login.hostname
        return f"{'https' if router.tls else 'http'}://{host}:{router.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    def monitoring_url(self, program: str) -> str:
        """One that is not open to the network has the address that it has on its own host."""
        spec, place = self.spec.monitoring, self.monitoring
        assert spec and place
        host = place.login.hostname if spec.expose or program == GRAFANA else LOOPBACK
        return f"http://{host}:{getattr(spec.ports, program)}"

    def group(self, name: str) -> Plan:
        return next(plan for plan in self.groups if plan.group == name)

    def replicas_of(self, plan: Plan) -> list[Plan]:
        """The other groups that can answer in its place. A decode group can also do the prefill."""
        roles = ("prefill", "decode") if plan.role == "prefill" else (plan.role,)
        return [
            other
            for other in self.active
            if other is not plan
            and other.role in roles
            and other.spec.model.served_name == plan.spec.model.served_name
        ]

    def may_be_down(self, host: str) -> bool:
        """Whether it is a host of paused groups alone."""
        groups = [plan for plan in self.groups if any(node.name == host for node in plan.nodes)]
        return bool(groups) and all(plan.paused for plan in groups)


def with_group(name: str, group: str) -> str:
    """A group's own form of a name. The group `cluster` has the names of a stack without groups."""
    return name if group == DEFAULT_GROUP else f"{name}.{group}"


def build_stack(
    spec: ClusterSpec, cluster: str, logins: Mapping[str, Login] | None = None, api_key: bool = False
) -> StackPlan:
    groups = [
        replace(
            build_plan(own, with_group(cluster, name), logins, api_key),
            group=name,
            paused=name in spec.groups and spec.groups[name].paused,
        )
        for name, own in specs_of_groups(spec).items()
    ]
    hosts = {host.name: host for host in spec.hosts}
    routers = [
        place_of(spec, hosts[name], with_group(cluster, ROUTER), logins)
        for name in (spec.router.hosts if spec.router else [])
    ]
    watching = hosts[spec.monitoring.host] if spec.monitoring else None
    monitoring = place_of(spec, watching, with_group(cluster, MONITORING), logins) if watching else None
    return StackPlan(cluster, spec, with_shared_hosts(groups), routers, monitoring)


def route_of(plan: Plan) -> Route:
    serve = plan.spec.serve
    address = plan.head.cluster_address if serve.host in ("0.0.0.0", "::") else serve.host
    image = plan.spec.container.image if plan.role else None
    pairing = plan.role, image, kv_transfer.cache_format(plan.spec)
    return Route(plan.group, plan.spec.model.names, address, serve.port, bool(serve.tls), *pairing)


def keys_in_group(stack: StackPlan, plan: Plan, keys: Iterable[str]) -> dict[str, str]:
    """For those of the stack's keys that reach this group, the keys in its own spec."""
    places = {node.name: index for index, node in enumerate(plan.nodes)}
    found: dict[str, str] = {}
    for key in keys:
        if not (of_host := re.match(r"hosts\[(\d+)\](.*)", key)):
            is_own = (
                key.startswith("serve.env.") and key.removeprefix("serve.env.") not in plan.spec.serve.env
            )
            found |= {} if is_own else {key: key}
        elif (name := stack.spec.hosts[int(of_host[1])].name) in places:
            found[key] = f"hosts[{places[name]}]{of_host[2]}"
    return found
