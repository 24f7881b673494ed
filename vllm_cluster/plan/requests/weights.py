"""Where every host must have the weights, and where they may come from."""

from ...contract.container import AGENT_MOUNT
from ...contract.weights import Adapter, Download, Host, Origin, Request
from ...spec.model import Source
from ..mounts import adapters_in_container, adapters_on, model_in_container
from ..types import Node, Plan
from .images import proxy_of


def request(plan: Plan) -> Request:
    model, hosts = plan.spec.model, [_host(plan, node) for node in plan.nodes]
    inside = model_in_container(plan.spec)
    adapters = tuple(
        Adapter(one.name, one.path, _download(plan, model.adapters[one.name].source))
        for one in adapters_in_container(plan.spec)
    )
    download = _download(plan, model.source)
    return Request(inside, hosts, download, model.from_host, model.overwrite, model.encrypt, adapters)


def _download(plan: Plan, source: Source | None) -> Download | None:
    if source is None:
        return None
    origin = Origin(source.repo, source.revision)
    return Download(origin, source.hub, source.endpoint, plan.spec.container.image, proxy_of(plan))


def _host(plan: Plan, node: Node) -> Host:
    mounts = {mount.target: mount.source for mount in node.container.mounts if mount.target != AGENT_MOUNT}
    adapters = adapters_on(plan.spec, node.host) or None
    return Host(*node.target, node.cluster_address, node.weights, mounts, adapters)
