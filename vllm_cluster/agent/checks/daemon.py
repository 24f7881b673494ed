"""Docker itself, and other clusters' claims."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from typing import Iterator

from ...contract.checks import Host
from ...contract.findings import Finding
from ...contract.service import Claim
from ..accelerators.base import Accelerator
from ..host import docker
from ..host.folder import Folder
from ..host.shell import NOT_FOUND, NotUnderstood, run
from ..host.text import quoted
from ..images import room
from ..service import claims
from . import files

_NOT_INSTALLED = "Docker is not installed. Install Docker Engine from the host's packages."


def check(folder: Folder, host: Host, accelerator: Accelerator) -> Iterator[Finding]:
    result = run(["docker", "info", "--format", "{{json .}}"])
    if result.status == NOT_FOUND:
        yield Finding("docker", _NOT_INSTALLED)
        return
    try:
        info = json.loads(result.stdout or "{}")
    except ValueError:
        raise NotUnderstood("docker info", result.text) from None
    if not result.ok or not info.get("ServerVersion"):
        yield Finding("docker", _why_unreachable(" ".join(info.get("ServerErrors") or []) or result.stderr))
        return
    yield from check_version(info["ServerVersion"], accelerator, host.privileged)
    yield from files.check_space(info["DockerRootDir"], "Docker's data")
    yield from _check_containerd_space(room.containerd_folder(info), host.cluster)
    yield from _check_claims(folder, Claim(host.cards, list(host.ports.values())))
    yield from accelerator.check_docker(host, info.get("CgroupDriver"))


def unusable() -> str | None:
    """For a host that runs no engine, and so asks nothing more of Docker."""
    result = run(["docker", "ps", "--quiet"])
    if result.status == NOT_FOUND:
        return _NOT_INSTALLED
    return None if result.ok else _why_unreachable(result.stderr)


def check_version(version: str, accelerator: Accelerator, privileged: bool) -> Iterator[Finding]:
    why = accelerator.old_docker_fault(privileged) if version.startswith("18.") else None
    # By Docker's own old numbers, since Podman and builds from source count otherwise.
    if re.match(r"1\.|17\.|18\.0[1-6]", version):
        why = "Pulumi cannot reach it over SSH before 18.09. Upgrade Docker."
    if why:
        yield Finding("docker-version", f"Docker {version} is too old: {why}")


def check_enabled() -> Iterator[Finding]:
    result = run(["systemctl", "is-enabled", "docker"])
    answer = result.stdout.strip()
    if answer in ("disabled", "masked", "enabled-runtime"):
        yield Finding(
            "docker-enabled",
            "Docker does not start at boot, so the service would not come back after one. "
            "Run `systemctl enable docker`.",
        )
    elif answer != "enabled":
        message = (
            f"systemd does not say that Docker starts at boot: {quoted(result.text)}. Make sure that it does."
        )
        yield Finding("docker-enabled", message, "warning")


def _check_containerd_space(path: str | None, cluster: str) -> Iterator[Finding]:
    for found in files.check_space(path, room.CONTAINERD_PURPOSE) if path else ():
        # A container that already runs may need no more room there.
        runs = any(own.running for own in docker.cluster_containers(cluster))
        yield replace(found, level="warning") if runs else found


def _check_claims(folder: Folder, wanted: Claim) -> Iterator[Finding]:
    others = claims.others(folder)
    for clash in claims.clashes(others, wanted):
        yield Finding("claims", clash)
    for other in others:
        if other.unreadable:
            advice = "Make sure that it has other cards and ports, or let this login read that file."
            yield Finding("claims", f"{other.unreadable}. {advice}", "warning")


def _why_unreachable(said: str) -> str:
    if "permission denied" in said.lower():
        user = os.environ.get("USER", "USER")
        return f"{user} may not use Docker. Run `usermod -aG docker {user}` as root, or log in as root."
    return f"Docker does not answer: {quoted(said)}. Run `systemctl start docker`."
