"""Activates the staged revision, and succeeds only when each data-parallel rank has streamed an answer."""

from contextlib import AbstractContextManager
from functools import partial

from ..agent.engine import secret_variables
from ..agent.preflight import postponed
from ..agent.router import control as router
from ..agent.service import claims, containers, control, endpoint, switch
from ..contract.service import EndpointRequest, Listener, ServiceHost
from ..contract.target import Target
from ..diagnosis import used_sockets
from ..remote import Fleet, connect
from . import activation, fabric, first_start, rolling, serve_port, switching
from .output import START_SECONDS, progress, warn
from .takeover import taking_over


def run(request: EndpointRequest) -> None:
    with connect(request.hosts, progress) as fleet:
        standings = switching.read_standings(fleet, request.api_key)
        revision = standings[fleet.head.name].revision
        if fleet.head.call(control.stays_stopped, revision):
            fleet.call(control.keep_only_stop)
            fabric.cut_over(fleet)
            fleet.each(lambda host: host.call(switch.make, host.target.container, None))
            fleet.call(containers.retire_others)
            progress("stopped on purpose, and left so")
            _keep_start_time(fleet)
            return
        fleet.call(control.require_no_installer)
        fleet.each(lambda host: host.call(claims.claim, host.target.claim, keep_old=True))
        # A released supervisor takes a new container with the same options for its own, until it restarts.
        restart = any(one.new_container for one in standings.values())
        restart = restart or any(fleet.call(secret_variables.are_new, revision).values())
        with _at_routers(request, standings, restart) as routers:
            with taking_over(fleet, request.take_over):
                fabric.cut_over(fleet)
                switching.switch_all(fleet, switching.change_for(fleet, standings))
                _activate(fleet, revision, restart)
            if request.route:
                routers.call(router.set_route, request.route)
        fleet.call(containers.retire_others)
        keeps_key = fleet.head if request.api_key else None
        fleet.each(lambda host: host.call(control.settle, revision, host.target.claim, host is keeps_key))
        _keep_start_time(fleet)
        if fleet.head.call(endpoint.logs_prompts_unasked):
            warn(activation.PROMPTS_ARE_LOGGED)
        if request.rdma:
            _warn_of_sockets(fleet)
        if request.dial:
            _warn_if_shut(fleet, request.dial)


def _activate(fleet: Fleet[ServiceHost], revision: str, restart: bool) -> None:
    start = partial(activation.activate, fleet, revision, progress, restart)
    if question := fleet.head.call(postponed.read):
        first_start.start_then_ask(fleet, question, start)
    else:
        start()


def _at_routers(
    request: EndpointRequest, standings: switching.Standings, restart: bool
) -> AbstractContextManager[Fleet[Target]]:
    """A group that goes on serving stays in, as does one whose old hosts serve until the new ones answer."""
    has_served = any(one.served for one in standings.values())
    is_serving = any(one.serves for one in standings.values())
    stops = restart or not is_serving or any(one.changes for one in standings.values())
    return (rolling.taken_out if has_served and stops else rolling.routers_of)(request.rolling, progress)


def _keep_start_time(fleet: Fleet[ServiceHost]) -> None:
    """In the state, for the next change's review."""
    status = fleet.head.call(control.status)
    if status and status.group and status.group.start_seconds:
        print(f"{START_SECONDS}{status.group.start_seconds}")


def _warn_if_shut(fleet: Fleet[ServiceHost], listener: Listener) -> None:
    host, port, inside = listener.host, listener.port, fleet.head.target.cluster_address
    if not serve_port.is_loopback(host) and (shut := serve_port.dial(fleet, host, port, inside)):
        warn(
            f"{fleet.head.name}: the service answers on this host, but {shut.message} "
            "`vllm-cluster check` dials it again."
        )


def _warn_of_sockets(fleet: Fleet[ServiceHost]) -> None:
    for name, log in activation.logs_of_run(fleet).items():
        if used_sockets(log):
            warn(
                f"{name}: NCCL fell back to TCP sockets, which is far slower than RDMA. "
                "Check that the image has libibverbs, and hosts[].adapters."
            )
