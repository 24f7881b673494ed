"""What `up` does on monitoring's host: check it, try the configs, and write them."""

from __future__ import annotations

import base64
import os
import secrets
from pathlib import PurePosixPath

from ...contract import files
from ...contract.container import Mount
from ...contract.findings import Finding
from ...contract.monitoring import (
    ALERTMANAGER,
    CONFIG,
    CONFIG_MOUNT,
    DATA,
    GRAFANA,
    PASSWORD,
    PORT_LABEL,
    PROMETHEUS,
    WRITTEN,
    Written,
)
from ...contract.service import Claim
from ..checks import daemon
from ..host import docker, programs
from ..host.folder import Folder
from ..host.shell import run
from ..host.text import quoted
from ..report import Refusal
from ..router.checks import check_ports
from ..service import admit, claims
from ..service.observation import require_writable
from . import containers
from .observation import sha256_of

_CANDIDATE = "candidate"
_CHECKERS = {PROMETHEUS: ["promtool", "check", "config"], ALERTMANAGER: ["amtool", "check-config"]}


def inspect(folder: Folder, ports: dict[str, int]) -> list[Finding]:
    """Read-only. `ports` are by program."""
    require_writable(folder)
    problem = daemon.unusable()
    if problem:
        raise Refusal(problem)
    wanted = {f"monitoring.ports.{program}": port for program, port in ports.items()}
    own = [int(one.labels[PORT_LABEL]) for one in containers.every(folder) if one.running]
    return [*daemon.check_enabled(), *check_ports(folder, wanted, own)]


def enter(folder: Folder, owner: str, agent: str, zipapp: str) -> None:
    """Makes the folder. The agent is for `destroy`, which must remove files that the containers own."""
    folder.path.mkdir(parents=True, exist_ok=True)
    with folder.lock():
        folder.write_bytes(f"{files.OWNERS}/{owner}", b"")
        admit.install(folder.private, agent, base64.b64decode(zipapp))
        admit.remove_other_agents(folder.private, agent)


def configure(
    folder: Folder,
    texts: dict[str, dict[str, str]],
    images: dict[str, str],
    ports: dict[str, int],
    digest: str,
    keep: list[str],
) -> str:
    """The first three are by program. `keep` names the containers to run. Returns Grafana's password."""
    with folder.lock():
        for program in _CHECKERS:
            _try(folder, program, texts[program], images[program])
        claims.claim(folder, Claim(ports=sorted(ports.values())))
        folder.save(files.STAGED_IMAGE, docker.image_id(images[PROMETHEUS]) or "")
        # It lives and dies with Grafana's database, which takes it only when it is made.
        password = folder.read_text(f"{GRAFANA}/{CONFIG}/{PASSWORD}") or secrets.token_hex(16)
        texts[GRAFANA][PASSWORD] = password
        changed = [program for program in texts if _write(folder, program, CONFIG, texts[program])]
        found = containers.every(folder)
        # A new one needs the old one's port and data.
        containers.retire([one for one in found if one.name not in keep])
        for one in (one for one in found if one.name in keep and one.running):
            containers.reload(one, programs.name_of(one) in changed)
        sums = {
            f"{program}/{CONFIG}/{name}": sha256_of(text)
            for program, own in texts.items()
            for name, text in own.items()
        }
        folder.save(WRITTEN, Written(digest, ports, sums), mode=0o600)
    return password


def _try(folder: Folder, program: str, texts: dict[str, str], image: str) -> None:
    """Has the image read them. Nothing that runs is touched."""
    _write(folder, program, _CANDIDATE, texts)
    checker, *words = _CHECKERS[program]
    mount = docker.mount_option(Mount(f"{folder}/{program}/{_CANDIDATE}", CONFIG_MOUNT, read_only=True))
    options = ["--rm", "--network", "none", "--mount", mount, "--entrypoint", checker]
    result = run(["docker", "run", *options, image, *words, f"{CONFIG_MOUNT}/{program}.yml"], 120)
    folder.remove(f"{program}/{_CANDIDATE}")
    if not result.ok:
        raise Refusal(
            f"{image} does not accept its config: {quoted(result.text)}. Check monitoring.{program}Image."
        )


def _write(folder: Folder, program: str, part: str, texts: dict[str, str]) -> bool:
    """Whether any differed. Each image has its own user, so only the folder above keeps others out."""
    os.chmod(folder.make(program), 0o700)
    if DATA not in folder.names(program):
        os.chmod(folder.make(f"{program}/{DATA}"), 0o777)
    named = {PurePosixPath(program, part, name): text for name, text in texts.items()}
    stale = {path: text for path, text in named.items() if folder.read_text(str(path)) != text}
    # Whatever the login's own umask, the container must be able to read them.
    usual = os.umask(0o022)
    try:
        for path, text in stale.items():
            folder.write_bytes(str(path), text.encode())
    finally:
        os.umask(usual)
    return bool(stale)
