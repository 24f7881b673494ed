"""Docker itself, and other clusters' claims."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from typing import Iterator

from ...contract.checks import Host
from ...contract.docker import INSTALL
from ...contract.findings import Finding
from ...contract.service import Claim
from ..accelerators.base import Accelerator
from ..host import docker, docker_setup
from ..host.folder import Folder
from ..host.shell import NotUnderstood, as_root, run, which
from ..host.text import quoted
from ..images import room
from ..report import Refusal
from ..service import claims
from . import files

NEED_DOCKER = ("docker-version", "claims", "manual-container", "take-over", "cgroup-driver")
_CONSENT = "add `install` to docker.allow"


def check(folder: Folder, host: Host, accelerator: Accelerator) -> Iterator[Finding]:
    result = run(["docker", "info", "--format", "{{json .}}"])
    try:
        info = json.loads(result.stdout or "{}")
    except ValueError:
        raise NotUnderstood("docker info", result.text) from None
    if not result.ok or not info.get("ServerVersion"):
        planned = _check_setup(accelerator, host.privileged) if host.installs_docker else []
        said = " ".join(info.get("ServerErrors") or []) or result.stderr
        yield from planned or [Finding("docker", _why_unreachable(said))]
        return
    yield from check_version(info["ServerVersion"], accelerator, host.privileged)
    yield from files.check_space(info["DockerRootDir"], "Docker's data")
    yield from _check_containerd_space(room.containerd_folder(info), host.cluster)
    yield from _check_claims(folder, host)
    yield from accelerator.check_docker(host, info.get("CgroupDriver"))


def unusable() -> str | None:
    """For a host that runs no engine, and so asks nothing more of Docker."""
    result = run(["docker", "ps", "--quiet"])
    return None if result.ok else _why_unreachable(result.stderr)


def check_plain_setup() -> list[Finding]:
    """For a host that runs no engine."""
    return _check_setup(Accelerator(), privileged=False)


def _check_setup(accelerator: Accelerator, privileged: bool) -> list[Finding]:
    """With consent: what `up` will do about Docker, and what would stop it. Empty if it will do nothing."""
    action = docker_setup.needed()
    if action is None:
        return []
    act = "Docker is stopped. `up` starts it"
    found: list[Finding] = []
    if action == INSTALL:
        try:
            package = docker_setup.package()
        except Refusal as refusal:
            return [Finding("docker", _cannot_install(refusal))]
        what = f"{package.name} {package.version}" if package else "it"
        act = f"Docker is not installed. `up` installs {what}"
        found += check_version(package.version, accelerator, privileged) if package else []
    for program in docker_setup.as_root_programs(action):
        try:
            as_root([program])
        except Refusal as refusal:
            found.append(Finding("root", str(refusal)))
    user = docker_setup.outsider()
    joins = f" It adds {user} to the group docker." if user else ""
    return [Finding("docker", f"{act}, and has it start at boot.{joins}", "warning"), *found]


def check_version(version: str, accelerator: Accelerator, privileged: bool) -> Iterator[Finding]:
    why = accelerator.old_docker_fault(privileged) if version.startswith("18.") else None
    # By Docker's own old numbers, since Podman and builds from source count otherwise.
    if re.match(r"1\.|17\.|18\.0[1-6]", version):
        why = "Pulumi cannot reach it over SSH before 18.09. Upgrade Docker."
    if why:
        yield Finding("docker-version", f"Docker {version} is too old: {why}", keys=["container.privileged"])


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


def _check_claims(folder: Folder, host: Host) -> Iterator[Finding]:
    others, keys = claims.others(folder), {port: key for key, port in host.ports.items()}
    for clash in claims.clashes(others, Claim(host.cards, list(keys)), keys):
        yield Finding("claims", clash, keys=["hosts[].devices", *host.ports])
    for other in others:
        if other.unreadable:
            advice = "Make sure that it has other cards and ports, or let this login read that file."
            yield Finding("claims", f"{other.unreadable}. {advice}", "warning")


def _why_unreachable(said: str) -> str:
    if "permission denied" in said.lower():
        user = os.environ.get("USER", "USER")
        return f"{user} may not use Docker. Run `usermod -aG docker {user}` as root, or log in as root."
    action = docker_setup.needed()
    if action == INSTALL:
        try:
            docker_setup.package()
        except Refusal as refusal:
            return _cannot_install(refusal)
        return f"Docker is not installed. `up` can install it: {_CONSENT}. Or install it by hand."
    if not which("docker"):
        return "the program `docker` is not on this login's PATH. Install Docker's client, or add its folder."
    otherwise = f", or {_CONSENT}" if action else ""
    return f"Docker does not answer: {quoted(said)}. Run `systemctl start docker`{otherwise}."


def _cannot_install(why: Refusal) -> str:
    return f"Docker is not installed, and `up` cannot install it: {why} Or install Docker by hand."
