"""The requests of the steps that work once for each host, however many groups share it."""

from collections.abc import Sequence
from dataclasses import replace

from ...contract.images import Request as ImagesRequest
from ...contract.weights import Host
from ...contract.weights import Request as WeightsRequest
from ..types import Plan
from . import images, weights


def images_request(plans: Sequence[Plan]) -> ImagesRequest:
    """`plans` have one image."""
    requests = list(map(images.request, plans))
    hosts = {host.name: host for request in reversed(requests) for host in request.hosts}
    names = dict.fromkeys(host.name for request in requests for host in request.hosts)
    encrypt = any(request.encrypt for request in requests)
    return replace(requests[0], hosts=[hosts[name] for name in names], encrypt=encrypt)


def weights_request(plans: Sequence[Plan]) -> WeightsRequest:
    """`plans` have the same weights."""
    requests = list(map(weights.request, plans))
    hosts: dict[str, Host] = {}
    for plan, request in zip(plans, requests, strict=True):
        for node, host in zip(plan.nodes, request.hosts, strict=True):
            if node.weights_folder is None:
                # One host can keep a model in two places.
                name = f"{host.name} ({plan.group})" if host.name in hosts else host.name
                hosts[name] = replace(host, name=name)
    return replace(
        requests[0],
        hosts=list(hosts.values()),
        from_host=next(filter(None, (request.from_host for request in requests)), None),
        overwrite=all(request.overwrite for request in requests),
        encrypt=any(request.encrypt for request in requests),
    )
