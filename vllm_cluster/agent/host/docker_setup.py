"""Installs Docker from the host's own repositories, or starts it. One that runs is never touched."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import subprocess
import tempfile

from ...contract.docker import INSTALL, START
from ..driver.installers import decisive_lines
from ..report import Refusal, progress
from . import repositories
from .apt import Package
from .shell import as_root, run, search_path, which
from .text import quoted, text_of

# Docker's own package is offered only where somebody has added its repository, and so comes first.
_PACKAGES = {
    "apt": ["docker-ce", "docker.io"],
    "dnf": ["docker-ce", "moby-engine", "docker-engine", "docker"],
}
# From Debian 13, docker.io only recommends its client.
_CLIENT = {"docker.io": "docker-cli"}
_PROGRAMS = ("docker", "dockerd", "/snap/bin/docker")
_PID_FILE = "/run/docker.pid"
_GROUP = "docker"
_INSTALL_SECONDS = 3600
_START_SECONDS = 300


def needed() -> str | None:
    """INSTALL or START. None also for a Docker that systemd does not manage, or must not start."""
    pid, active = text_of(_PID_FILE), _ask_systemd("is-active")
    if (pid and os.path.exists(f"/proc/{pid}")) or active.endswith(("activating", "reloading")):
        return None
    if active == "active" or run(["docker", "ps", "--quiet"]).ok:
        return None
    if not any(map(which, _PROGRAMS)):
        return INSTALL
    return START if which("docker") and _ask_systemd("is-enabled") in ("enabled", "disabled") else None


def package() -> Package | None:
    """None on a host that has yet to fetch its lists. Refuses if Docker cannot be had."""
    manager = repositories.manager()
    if not manager or not which("systemctl"):
        raise Refusal("that takes systemd, and apt or dnf.")
    offered = repositories.offered(_PACKAGES[manager])
    if not offered and repositories.has_lists():
        raise Refusal(
            f"its repositories offer none of {', '.join(_PACKAGES[manager])}. Add one that does, or a mirror."
        )
    return offered[0] if offered else None


def as_root_programs(action: str) -> list[str]:
    installer = "apt-get" if repositories.manager() == "apt" else "dnf"
    return ["systemctl", *([installer] if action == INSTALL else []), *(["usermod"] if outsider() else [])]


def outsider() -> str | None:
    """The login's name, if it must join Docker's group."""
    user = pwd.getpwuid(os.geteuid())
    with contextlib.suppress(KeyError):
        if grp.getgrnam(_GROUP).gr_gid in os.getgrouplist(user.pw_name, user.pw_gid):
            return None
    return user.pw_name if user.pw_uid else None


def provide() -> str | None:
    """What it did."""
    action, done = needed(), "started Docker"
    if action is None:
        return None
    if action == INSTALL:
        done = f"installed {_install()}, and started it"
    user = outsider()
    if user:
        _must(["usermod", "--append", "--groups", _GROUP, user])
        done += f". {user} is now in the group {_GROUP}"
    _must(["systemctl", "enable", "--now", "docker"])
    return done


def _install() -> str:
    is_apt = repositories.manager() == "apt"
    # Old lists name files that are gone. One broken repository fails this, and may not be Docker's.
    refreshed = run(as_root(["apt-get", "update"] if is_apt else ["dnf", "makecache"]), _START_SECONDS)
    chosen = package()
    if chosen is None:
        raise Refusal(
            f"its package lists cannot be fetched: {decisive_lines(refreshed.text)}. "
            "Give it a route to its repositories, or install Docker by hand."
        )
    client = repositories.offered([_CLIENT[chosen.name]]) if chosen.name in _CLIENT else []
    names = [chosen.name, *(one.name for one in client[:1])]
    progress(f"installing {chosen.name} {chosen.version}")
    # Neither may remove a package: a containerd in the way may be that of Kubernetes.
    argv = ["apt-get", "--no-remove", *repositories.APT_OPTIONS] if is_apt else ["dnf"]
    _run_to_its_end(as_root([*argv, "install", "-y", *names]), chosen.name)
    return f"{chosen.name} {chosen.version}"


def _run_to_its_end(argv: list[str], name: str) -> None:
    """It outlives the SSH session, since an install that is cut off leaves the package manager broken."""
    env = {**os.environ, "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive", "PATH": search_path()}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, env=env
        )
        try:
            status = process.wait(_INSTALL_SECONDS)
        except subprocess.TimeoutExpired:
            raise Refusal(f"the install of {name} still runs after an hour, and was left running.") from None
        log.seek(0)
        if status:
            said = decisive_lines(log.read().decode(errors="replace"))
            raise Refusal(f"the install of {name} failed: {said}. Mend that, then run `pulumi up` again.")


def _must(argv: list[str]) -> None:
    result = run(as_root(argv), _START_SECONDS)
    if not result.ok:
        raise Refusal(
            f"`{' '.join(argv)}` failed: {quoted(result.text)}. Mend that, then run `pulumi up` again."
        )


def _ask_systemd(question: str) -> str:
    return run(["systemctl", question, "docker"]).stdout.strip()
