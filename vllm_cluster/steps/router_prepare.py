"""Checks the routers' hosts, brings them their images, and tries the config. Nothing that serves changes."""

import os
from contextlib import closing

from ..agent.router import service
from ..contract.images import Request
from ..contract.router import PrepareRequest
from ..remote import Fleet, HostError, Session
from . import images
from .findings import enforce
from .output import progress
from .router_checks import examine


def run(request: PrepareRequest) -> None:
    token = os.environ.get(images.TOKEN, "")
    with closing(Fleet(Session(host, progress) for host in request.hosts)) as fleet:
        enforce(examine(request, fleet), [], "The routers were not changed.")
        for key, wanted in request.images.items():
            os.environ[images.TOKEN] = token if wanted.registry_user else ""
            _bring(key, wanted)
        fleet.call(service.try_settings, request.settings)


def _bring(key: str, wanted: Request) -> None:
    try:
        images.run(wanted)
    except HostError as error:
        said = str(error).replace("container.image", key).replace("container.archive", "router.archive")
        raise HostError(said) from None
