"""The routers' settings and containers, from config alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..contract.container import Mount
from ..contract.router import (
    CONFIG,
    HAPROXY,
    HAPROXY_CONFIG,
    KEEPALIVED,
    KEEPALIVED_CONFIG,
    MOUNT,
    RUN,
    WEIGHTS,
    PrepareRequest,
    Replica,
    RouterHost,
    ServeRequest,
    Settings,
    SharedAddress,
    TlsFiles,
    socket_of,
)
from ..contract.split import WORKERS
from ..contract.target import Target
from ..spec.router import Router
from . import smg
from .requests.images import beside_engines
from .stack import StackPlan
from .types import Place


@dataclass(frozen=True)
class Program:
    """One container of each router."""

    name: str
    image_key: str
    image: str
    script: str
    """For `sh`. `$0` is the container's number."""
    parts: Sequence[str]
    """Of the router's folder, which it mounts."""
    stop_signal: str
    capabilities: Sequence[str] = ()

    def mounts(self, place: Place) -> list[Mount]:
        return [Mount(f"{place.folder}/{part}", f"{MOUNT}/{part}", part != RUN) for part in self.parts]


def programs(stack: StackPlan) -> list[Program]:
    """In the order in which they start."""
    router = _router(stack)
    # The socket is open to all, in a folder that only the login user can enter.
    haproxy = (
        f": > {MOUNT}/{WEIGHTS} && exec haproxy -W -db -S {MOUNT}/{socket_of('$0')},mode,666 "
        f"-f {MOUNT}/{WEIGHTS} -f {MOUNT}/{HAPROXY_CONFIG}"
    )
    keepalived = (
        "rm -f /tmp/keepalived.pid /tmp/vrrp.pid && exec keepalived --dont-fork --log-console --vrrp "
        f"--pid /tmp/keepalived.pid --vrrp_pid /tmp/vrrp.pid --use-file {MOUNT}/{KEEPALIVED_CONFIG}"
    )
    found = [Program(HAPROXY, "image", router.image, haproxy, [CONFIG, RUN], "SIGUSR1")]
    for split in smg.splits(stack):
        found.append(
            Program(split.program, "smgImage", router.smg_image, smg.script(split), [WORKERS], "SIGTERM")
        )
    if router.address:
        needs = ["CAP_NET_ADMIN", "CAP_NET_RAW"]
        image = router.keepalived_image
        found.append(Program(KEEPALIVED, "keepalivedImage", image, keepalived, [CONFIG], "SIGTERM", needs))
    return found


def settings(stack: StackPlan) -> Settings:
    router = _router(stack)
    tls = TlsFiles(router.tls.cert_file, router.tls.key_file) if router.tls else None
    shared = SharedAddress(router.address, router.interface, list(router.hosts)) if router.address else None
    return Settings(
        router.port,
        router.image,
        stack.routes,
        router.balance,
        tls,
        shared,
        router.scraped_port,
        splits=smg.splits(stack),
    )


def prepare_request(stack: StackPlan, places: Sequence[Place] | None = None) -> PrepareRequest:
    """`places` are the routers that are to be reached, by default all."""
    places = stack.routers if places is None else places
    first, archive = stack.groups[0], _router(stack).archive
    wanted = {
        f"router.{one.image_key}": beside_engines(first, places, one.image, archive)
        for one in programs(stack)
    }
    targets = [Target(*place.target) for place in places]
    return PrepareRequest(targets, settings(stack), wanted, list(stack.spec.checks.waive))


def serve_request(stack: StackPlan, containers: Mapping[str, list[str]]) -> ServeRequest:
    """`containers` has the names of those of each host that is to be reached."""
    hosts = [RouterHost(*one.target, containers[one.name]) for one in stack.routers if one.name in containers]
    heads = [Replica(plan.group, Target(*plan.head.target)) for plan in stack.active]
    return ServeRequest(hosts, settings(stack), heads)


def _router(stack: StackPlan) -> Router:
    assert stack.spec.router
    return stack.spec.router
