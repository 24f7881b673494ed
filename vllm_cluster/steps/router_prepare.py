"""Checks the routers' hosts, brings them their images, and tries the config. Nothing that serves changes."""

from contextlib import closing

from ..agent.router import service
from ..contract.router import PrepareRequest
from ..remote import Fleet, Session
from . import images
from .findings import enforce
from .output import progress
from .router_checks import examine


def run(request: PrepareRequest) -> None:
    with closing(Fleet(Session(host, progress) for host in request.hosts)) as fleet:
        enforce(examine(request, fleet), [], "The routers were not changed.")
        images.bring_each(request.images)
        fleet.call(service.try_settings, request.settings)
