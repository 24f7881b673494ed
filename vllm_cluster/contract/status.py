"""What a supervisor reads and writes, what a head and its workers say, and what operators ask of them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List

from .codec import SnakeCase, unless_used
from .files import REVISIONS, File
from .frozen import frozen
from .launch import Launch, Member


@frozen
class Timeouts:
    start: int = 3600
    stall: int = 600
    hang: int = 600
    probe: int = 30
    join: int = 120
    drain: int = 30


@frozen
class Settings:
    """No part of a revision, so changing them restarts nothing."""

    starter: bool = False
    waived: list[str] = field(default_factory=list)
    timeouts: Timeouts = Timeouts()
    restart_budget: int = 1
    metrics_port: int | None = unless_used(None)


@frozen
class Staged(Settings):
    revision: str = ""
    image: str = ""
    """Docker's id of it."""


@frozen
class StagedContainer:
    id: str
    image: str | None
    """Its identity, which is the same on every host."""


@frozen
class Activation:
    id: str
    revision: str
    restart: bool = False
    fresh: bool = False


PAUSE = "pause"
"""The reason for the hold on a paused group."""


@frozen
class Hold:
    reason: str
    """All that a supervisor reads. An unfinished change comes before a `stop`."""
    also: tuple[str, ...] = unless_used(())


@frozen
class NodeStatus:
    revisions: list[str] = field(default_factory=list)
    image: str | None = None
    held: str | None = None
    leaving: bool = False
    run: str | None = None
    revision: str | None = None
    phase: str = "idle"
    detail: str = ""
    vllm: str | None = unless_used("")
    """The running version. None if it is unknown, and empty from a supervisor that is too old to look."""
    guarded: bool = unless_used(False)
    """The engine takes new keys without a restart, and turns clients away while it drains."""


@frozen
class Cause:
    """The first finding in one node's log of a run."""

    run: str
    id: str
    secondary: bool = False
    """It often follows from a failure on another node."""


@frozen
class Report(NodeStatus):
    """From a node to its head."""

    activity: int = 0
    member: Member | None = None
    cause: Cause | None = unless_used(None)


@frozen
class Order:
    """From a head to its nodes. It names a run and a revision on their disks, never a command."""

    run: str | None = unless_used(None)
    revision: str | None = unless_used(None)
    go: bool | None = unless_used(None)
    fresh: bool | None = unless_used(None)
    how: str | None = unless_used(None)
    """To stop any other run: gently, now or with-stacks."""
    change: str | None = unless_used(None)
    """The id of the change that the head tries, or has judged."""
    kept: bool | None = unless_used(None)
    """Its verdict on that change, once it has one."""


@frozen
class Outcome:
    request: str | None
    served: bool
    already: bool = False
    reason: str = ""
    run: str | None = None
    back_to: str | None = None


@frozen
class Failure:
    time: str
    reason: str
    run: str | None = None
    cause: str | None = unless_used(None)
    """The id of a finding, or one of those in `contract.metrics`."""
    member: str | None = unless_used(None)
    """The host that showed it."""


@dataclass
class GroupRecord(SnakeCase):
    """What the head must remember over a reboot."""

    active: str | None = None
    last_good: str | None = None
    request: str | None = None
    """The id of the last activation that was taken."""
    trial: bool = False
    """An operator is waiting to hear whether the active revision comes up."""
    waiting_since: float | None = None
    """When the trial began to wait for a node, on the clock that runs from the host's boot."""
    outcome: Outcome | None = None
    failed_starts: int = 0
    restarts: int = 0
    up: bool = False
    """Found set by a new supervisor, it means that the last one died while the group served."""
    last_error: Failure | None = None
    down: str | None = None
    """Why nothing will be started until an operator asks."""
    start_seconds: int | None = unless_used(None)
    """How long the last start that served took, up to its first tokens."""
    served_at: str | None = unless_used(None)
    rollbacks: int = unless_used(0)


@frozen
class MemberStatus:
    phase: str
    detail: str


@dataclass
class GroupStatus(GroupRecord):
    phase: str = "idle"
    detail: str = ""
    serving: str | None = None
    members: dict[str, MemberStatus] = field(default_factory=dict)


@frozen
class Status:
    agent: str = ""
    node: NodeStatus = NodeStatus()
    group: GroupStatus | None = None
    """The head's alone."""
    silence: str | None = unless_used(None)
    """Why the supervisor's own word is out of date. The reader then fills in nothing else."""

    @property
    def serving(self) -> str | None:
        return self.group.serving if self.group else None


@frozen
class Event:
    time: str
    event: str


@frozen
class Tail:
    lines: list[str]
    position: tuple[int, int]
    more: bool = False


@frozen
class Load(SnakeCase):
    running: int
    waiting: int
    tokens_per_second: float


@frozen
class Message:
    role: str
    content: str


@frozen
class Workload(SnakeCase):
    concurrency: int
    requests: int
    input_tokens: int
    output_tokens: int


@frozen
class Speed(SnakeCase):
    tool: str
    first_token_ms: float
    tokens_per_second: float


# Written over SSH, read by the supervisor.
STAGED = File("staged.json", Staged)
CONTAINER = File("container.json", StagedContainer)
REQUEST = File("request.json", Activation, vital=True)
HOLD = File("hold.json", Hold, vital=True)

# Written by the supervisor.
STATUS = File("status.json", Status, vital=True)
GROUP = File("group.json", GroupRecord, vital=True)
HISTORY = File("history.json", List[Event])
MOUNTS: File[dict[str, int | None]] = File("mounts.json", Dict[str, Any])


def launch_of(revision: str) -> File[Launch]:
    return File(f"{REVISIONS}/{revision}/launch.json", Launch)


def resolved_of(revision: str) -> File[dict[str, str]]:
    """The values of its variables that are `<auto>`."""
    return File(f"{REVISIONS}/{revision}/resolved.json", Dict[str, str])


@frozen
class ContainerLogs:
    lines: list[str]
    positions: dict[str, str]
    """By each container's id, the time up to which it has been read."""
