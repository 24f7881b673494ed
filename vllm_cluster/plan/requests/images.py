"""Which image every host must have, and where it may come from."""

from collections.abc import Sequence

from ...agent.images.obtain import registry_of
from ...contract.images import Request
from ...contract.transfer import PeerHost, Proxy
from ..types import Place, Plan


def request(plan: Plan) -> Request:
    container, proxy, encrypt = plan.spec.container, proxy_of(plan), plan.spec.model.encrypt
    hosts = [PeerHost(*node.target, node.cluster_address) for node in plan.nodes]
    return Request(
        container.image, hosts, container.archive, container.mirror, container.registry_user, proxy, encrypt
    )


def beside_engines(plan: Plan, places: Sequence[Place], image: str, archive: str | None) -> Request:
    """For another program's image, which comes the way that this group's does."""
    container = plan.spec.container
    # A mirror's own name decides the registry. The engine's token must go to no other.
    prefix = f"{container.mirror.rstrip('/')}/" if container.mirror else ""
    is_same = registry_of(prefix + image) == registry_of(prefix + container.image)
    hosts = [PeerHost(*place.target, place.cluster_address) for place in places]
    user = container.registry_user if is_same else None
    return Request(image, hosts, archive, container.mirror, user, proxy_of(plan))


def proxy_of(plan: Plan) -> Proxy | None:
    return Proxy(proxy.url, proxy.user, proxy.no_proxy) if (proxy := plan.spec.proxy) else None
