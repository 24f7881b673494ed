"""Activates the staged revision, and succeeds only when every replica has streamed a completion."""

from typing import Any

from ..diagnosis import used_sockets
from ..remote import Fleet, HostError, connect
from . import activation
from .output import progress, warn


def run(request: dict[str, Any]) -> None:
    with connect(request["hosts"], progress) as fleet:
        activation.await_supervisors(fleet)
        if fleet.head.call("control:stays_stopped", folder=fleet.head.folder):
            progress("stopped on purpose, and left so")
            return
        revision = fleet.head.call("control:staged", folder=fleet.head.folder)
        fleet.each(
            lambda host: host.call("claims:claim", folder=host.folder, keep_old=True, **host.target["claim"])
        )
        try:
            if request["takeOver"]:
                fleet.each(
                    lambda host: host.call("takeover:stop", folder=host.folder, names=request["takeOver"])
                )
            activation.activate(fleet, revision, progress)
        except HostError as failure:
            raise HostError("\n".join([str(failure), *_put_back(fleet)])) from None
        _settle(fleet, revision, request["apiKey"])
        if request["rdma"]:
            _warn_of_sockets(fleet)


def _put_back(fleet: Fleet) -> list[str]:
    taken, _ = fleet.attempt(lambda host: host.call("takeover:pending", folder=host.folder))
    if not any(taken.values()):
        return []
    fleet.attempt(lambda host: host.call("control:hold", folder=host.folder, reason="takeover"))
    restored, failures = fleet.attempt(lambda host: host.call("takeover:put_back", folder=host.folder))
    lines = [
        f"{name}: put back the container {', '.join(taken[name])}." for name in restored if taken.get(name)
    ]
    return [*lines, *map(str, failures.values()), "If you had started vLLM in it by hand, start that again."]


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
