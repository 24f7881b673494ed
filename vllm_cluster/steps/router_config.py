"""Gives every router its routes, keys and certificate. One that runs takes them with a reload."""

import os
import secrets

from ..agent.router import keepalived, service
from ..contract.router import ServeRequest
from ..remote import connect
from .output import progress

KEYS = "VLLM_CLUSTER_API_KEYS"


def run(request: ServeRequest) -> None:
    settings, keys = request.settings, os.environ.get(KEYS, "").split()
    shared = settings.shared
    with connect(request.hosts, progress) as fleet:
        peers = fleet.each(lambda host: host.call(keepalived.own_address, shared)) if shared else {}
        # One at a time, so that a fault stops before it has reached them all.
        for host in fleet:
            host.call(service.configure, settings, keys, peers, host.target.containers)
    # The next step follows this output.
    print(f"configured {secrets.token_hex(6)}")
