"""Activates the staged revision, and succeeds only when every replica has streamed a completion."""

from typing import Any

from ..diagnosis import used_sockets
from ..remote import Fleet, connect
from . import activation
from .output import progress, warn
from .takeover import taking_over


def run(request: dict[str, Any]) -> None:
    with connect(request["hosts"], progress) as fleet:
        activation.await_supervisors(fleet)
        if fleet.head.call("control:stays_stopped", folder=fleet.head.folder):
            progress("stopped on purpose, and left so")
            return
        fleet.each(lambda host: host.call("control:require_no_installer", folder=host.folder))
        revision = fleet.head.call("control:staged", folder=fleet.head.folder)
        fleet.each(
            lambda host: host.call("claims:claim", folder=host.folder, keep_old=True, **host.target["claim"])
        )
        with taking_over(fleet, request["takeOver"]):
            activation.activate(fleet, revision, progress)
        _settle(fleet, revision, request["apiKey"])
        if request["rdma"]:
            _warn_of_sockets(fleet)


def _settle(fleet: Fleet, revision: str, api_key: bool) -> None:
    fleet.each(
        lambda host: host.call(
            "control:settle",
            folder=host.folder,
            revision=revision,
            api_key=api_key and host is fleet.head,
            **host.target["claim"],
        )
    )


def _warn_of_sockets(fleet: Fleet) -> None:
    for name, log in activation.logs_of_run(fleet).items():
        if used_sockets(log):
            warn(
                f"{name}: NCCL fell back to TCP sockets, which is far slower than RDMA. "
                "Check that the image has libibverbs, and hosts[].adapters."
            )
