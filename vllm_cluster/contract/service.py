"""Claims, takeovers and observations, and the requests to admit, hand over, stage and serve."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING, Dict, Sequence

from .cards import Hardware
from .change import Change
from .codec import unless_used
from .files import File
from .frozen import frozen
from .launch import Launch, NamedContainer
from .router import Rolling, Route
from .status import Settings, Status
from .target import Target

if TYPE_CHECKING:  # Python 3.7 has no Literal.
    from typing import Literal

    Part = Literal[
        "agent", "key", "weights", "driver", "fabric", "starter", "container", "image", "revision", "service"
    ]
else:
    Part = str


@frozen
class Claim:
    cards: Sequence[int] = unless_used(())
    ports: Sequence[int] = unless_used(())


@frozen
class StoredClaim(Claim):
    """Other clusters on the host read it, whatever their version."""

    activated: Claim | None = unless_used(None)
    """The part that is not merely reserved."""
    released: Claim | None = unless_used(None)
    """What a stopped stack needs back."""


@frozen
class TakenOver:
    """How a manual container was found."""

    policy: str = "no"
    running: bool = False


CLAIM = File("claim.json", StoredClaim, vital=True)
TAKEN_OVER: File[dict[str, TakenOver]] = File("taken-over.json", Dict[str, TakenOver])


@frozen
class ContainerIdentity(NamedContainer):
    image: str


@frozen
class AdmitHost(Target):
    claim: Claim


@frozen
class AdmitRequest:
    hosts: list[AdmitHost]


@frozen
class HandoverHost(Target):
    container: NamedContainer


@frozen
class HandoverRequest:
    hosts: list[HandoverHost]


@frozen
class Stage(Launch):
    host: Settings = field(default_factory=Settings)


@frozen
class ServiceHost(Target):
    """For the endpoint step, and for the operator's commands."""

    claim: Claim
    container: str
    cluster_address: str = ""
    """Empty in a request that the first release left in the state."""


@frozen
class Running:
    """What a host runs, or will run at its next start."""

    launch: Launch | None
    status: Status | None
    holds: list[str]
    undone: Change | None = None
    """The last change, if it was rolled back."""


@frozen
class Listener:
    host: str
    port: int


@frozen
class EndpointRequest:
    api_key: bool
    rdma: bool
    take_over: list[str]
    hosts: list[ServiceHost]
    dial: Listener | None = None
    rolling: Rolling | None = unless_used(None)
    route: Route | None = unless_used(None)
    """For the routers, once the group serves."""


@frozen
class PauseRequest:
    hosts: list[Target]
    rolling: Rolling | None


@frozen
class Wanted:
    """What an observation holds a host against."""

    owner: str
    container: ContainerIdentity
    starter: bool
    weights: str
    api_key: bool
    hardware: Hardware
    adapters: tuple[str, ...] = unless_used(())
    weights_folder: str | None = unless_used(None)
    """Another group's folder, if that has the record of the weights."""


@frozen
class ObservedHost(Target):
    wanted: Wanted


@frozen
class HostObservation:
    drift: dict[Part, str | None]
    """How each part differs from what is wanted."""
    container_id: str | None = None
    docker_error: str | None = None
    staged: str | None = None
    status: Status | None = None
    hold: str | None = None
    unchecked: str | None = None
    """An earlier warning that the image's flags could not be checked."""
