"""Takes a group out of the routers, stops it and frees its cards. Its hosts may be down."""

from contextlib import closing

from ..agent.router import control as router
from ..agent.service import control
from ..contract.service import PauseRequest
from ..remote import Fleet, Session
from .output import progress, warn
from .rolling import taken_out

_LOGIN_SECONDS = 8


def run(request: PauseRequest) -> None:
    with taken_out(request.rolling, progress, wait_for_replicas=False, put_back=False) as routers:
        for stop in request.rolling.stops if request.rolling else ():
            routers.call(router.remove_route, stop.group)
    with closing(Fleet(Session(host, progress) for host in request.hosts)) as fleet:
        reached, absent = fleet.attempt(lambda host: host.open(_LOGIN_SECONDS))
        Fleet(reached.values()).call(control.pause)
    if absent:
        warn(
            f"{', '.join(absent)}: not reached, so not stopped. The paused group gets no request from a "
            "router. If it starts again at a boot, the next `up` stops it."
        )
