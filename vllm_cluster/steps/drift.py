"""Judges what the hosts were seen to be: what `up` must put right, and what is only worth a word."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..contract.docker import INSTALL, START
from ..contract.service import HostObservation, Part
from ..contract.status import PAUSE, GroupStatus

PAUSED = "its group is paused"
DOCKER_DRIFT: dict[str, dict[Part, str]] = {
    INSTALL: {"image": "Docker is not installed", "container": "the container is gone with Docker"},
    START: {"service": "Docker is stopped"},
}
"""Of a host that has no Docker to ask, by what `up` will do about that."""


@dataclass
class Drift:
    by_host: dict[str, dict[Part, str]] = field(default_factory=dict)
    """How each host differs from the plan, by part. The review tells the user's own edits from drift."""
    notices: list[str] = field(default_factory=list)
    containers: dict[str, str] = field(default_factory=dict)
    """Short ids, of the hosts that have the cluster's container."""

    def reason(self, *parts: Part, host: str | None = None) -> str | None:
        """The first reason among these parts, or among all."""
        for name, found in self.by_host.items():
            for part, reason in found.items():
                if host in (None, name) and (not parts or part in parts):
                    return f"{name}: {reason}"
        return None


def with_docker_action(seen: HostObservation, action: str | None) -> HostObservation:
    """A silent Docker that `up` will install or start is known drift, and no longer an error."""
    return replace(seen, drift=seen.drift | DOCKER_DRIFT[action], docker_error=None) if action else seen


def judge(
    revision: str, head: str, observations: Mapping[str, HostObservation], docker: Mapping[str, str] = {}
) -> Drift:
    """`docker` has INSTALL or START for the hosts on which `up` will do that."""
    drift = Drift()
    for name, seen in observations.items():
        found = {part: reason for part, reason in seen.drift.items() if reason}
        notices = [None if name in docker else seen.docker_error]
        if seen.staged != revision:
            found["revision"] = (
                f"the revision {seen.staged} is staged" if seen.staged else "nothing is staged"
            )
            notices.append(seen.unchecked)
        if seen.hold == "stop":
            notices.append("stopped on purpose. `vllm-cluster start` starts it.")
        elif seen.hold == PAUSE:
            found["service"] = PAUSED
        elif seen.hold:
            found["service"] = f"held down by an unfinished {seen.hold} change"
        elif not seen.status and not found and not seen.docker_error:
            found["service"] = "the container's supervisor is not running"
        elif name == head and seen.status and (group := seen.status.group):
            if fault := _fault_of(group, revision):
                found["service"] = fault
            elif group.phase != "serving":
                notices.append(f"the service is healing ({group.phase}: {group.detail}).")
        drift.by_host[name] = found | DOCKER_DRIFT[docker[name]] if name in docker else found
        drift.notices += [f"{name}: {notice}" for notice in notices if notice]
        if seen.container_id:
            drift.containers[name] = seen.container_id[:12]
    return drift


def _fault_of(group: GroupStatus, revision: str) -> str | None:
    """What the group cannot heal by itself."""
    if group.down:
        return f"the service is down: {group.down}"
    if group.active != revision:
        return f"the revision {group.active} is active" if group.active else "nothing is active"
    if any(member.phase == "blocked" for member in group.members.values()):
        return f"the service cannot start: {group.detail}"
    return None
