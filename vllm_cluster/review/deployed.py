"""What the last successful `up` deployed, and all else that is known of what runs."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..contract.service import HostObservation
from ..contract.status import GroupStatus
from ..plan import Plan, StackPlan
from ..plan.digest import digest
from .keys import by_name, flattened, keys_of

UNKNOWN = "<known after up>"
"""For a value that another resource has yet to give."""


@dataclass(frozen=True)
class Deployed:
    """Pulumi's state holds it, so a new field needs a default."""

    revision: str
    keys: dict[str, Any]
    containers: dict[str, str]
    """Digests by container name."""
    folders: dict[str, str]
    """The hosts' folders, by container name."""
    secrets: dict[str, str]
    """Fingerprints by key."""
    agent: str = ""
    inferred: bool = False
    """From what the first release staged, which tells only some of the keys and secrets."""
    paused: bool = False
    models: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """Those that clients can ask for. An earlier record has only its keys."""
        return self.models or [self.keys.get("model.name") or self.keys["model.path"].rpartition("/")[2]]

    def has_head(self, plan: Plan) -> bool:
        """Its head is on the machine of that plan's, and so gets that plan's keys."""
        return next(iter(self.containers)).endswith(f"-{plan.head.host.address}")


@dataclass(frozen=True)
class Routers:
    """The routers' own record."""

    keys: dict[str, Any]
    url: str
    routes: str = ""
    """A digest."""


@dataclass(frozen=True)
class Running:
    deployed: Deployed | None = None
    start_seconds: int | None = None
    staged: frozenset[str] = frozenset()
    """The revisions in Pulumi's state. After an unfinished `up`, they are not the deployed one."""
    containers: frozenset[tuple[str, str]] = frozenset()
    """Likewise, the containers' names and digests."""
    hosts: Mapping[str, HostObservation] = field(default_factory=dict)
    """Those that were looked at."""

    @property
    def group(self) -> GroupStatus | None:
        groups = (seen.status.group for seen in self.hosts.values() if seen.status)
        return next(filter(None, groups), None)

    @property
    def serves(self) -> bool:
        """By the state alone, where no host was looked at."""
        if self.deployed and self.deployed.paused:
            return False
        return bool(self.group and self.group.serving) if self.hosts else bool(self.deployed)

    @property
    def stopped(self) -> bool:
        return any(seen.hold == "stop" for seen in self.hosts.values())

    @property
    def rotates_keys(self) -> bool:
        """Without a restart. The supervisors that can do so are those that measure a start."""
        heads = [seen.status for seen in self.hosts.values() if seen.status and seen.status.serving]
        return heads[0].node.guarded if heads else self.start_seconds is not None

    @property
    def unfinished(self) -> bool:
        """An `up` since the last successful one got as far as the containers."""
        deployed = self.deployed
        return deployed is not None and (
            self.staged != {deployed.revision} or self.containers != deployed.containers.items()
        )


def deployed_of(plan: Plan, secrets: Mapping[str, str], agent: str) -> Deployed:
    """What will be deployed if this plan's `up` succeeds."""
    containers = {node.container.name: node.container.digest for node in plan.nodes}
    folders = {node.container.name: node.folder for node in plan.nodes}
    fingerprints = {by_name(key, plan.spec): fingerprint(value) for key, value in sorted(secrets.items())}
    keys = keys_of(plan.spec) | ({"role": plan.role} if plan.role else {})
    return Deployed(
        plan.revision, keys, containers, folders, fingerprints, agent, models=plan.spec.model.names
    )


def routers_of(stack: StackPlan) -> Routers | None:
    if stack.spec.router is None:
        return None
    keys = dict(flattened("router", stack.spec.router.model_dump(by_alias=True, exclude_none=True)))
    keys |= {f"router.hosts[{place.name}].address": place.host.address for place in stack.routers}
    return Routers(keys, stack.url, digest(stack.routes))


def fingerprint(secret: str) -> str:
    return secret if secret == UNKNOWN else hashlib.sha256(secret.encode()).hexdigest()
