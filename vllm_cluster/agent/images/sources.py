"""Whether this host has an image, or could pull it. It pulls nothing."""

from __future__ import annotations

import json
import os
import re
from urllib.parse import quote, urlsplit

from ..checks.probe import knock
from ..host.shell import run, which
from ..host.text import text_of
from ..report import Refusal
from . import identity, obtain

_DATA = "/var/lib/docker"
_SETTINGS = "/etc/docker/daemon.json"
_UNIT_SETTINGS = "/etc/systemd/system/docker.service.d"
_DOCKER_HUB = "registry-1.docker.io"
# Docker waits 15 s for a registry that drops packets.
_SECONDS = 40


def held(image: str) -> str | None:
    """Its identity. Refuses if Docker cannot say, unless the host has never had one."""
    if which("docker"):
        return identity.of(image)
    try:
        if not os.listdir(_DATA):
            return None
    except FileNotFoundError:
        return None
    except PermissionError:
        pass
    raise Refusal(f"{_DATA} may hold it")


def why_no_pull(reference: str, logs_in: bool) -> str | None:
    """None unless a pull is sure to fail. `logs_in`: the stack has a login, which is not tried here."""
    if not which("docker"):
        return _why_no_route(reference)
    said = _ask_docker(reference)
    # One that was asked for the manifest has answered the greeting.
    if not said or (obtain.NO_ANSWER.search(said) and "/manifests/" not in said):
        return said
    # A pull goes on to the registry itself when a mirror refuses. This question stops at the mirror.
    if "://" in run(["docker", "info", "--format", "{{.RegistryConfig.Mirrors}}"]).stdout:
        return None
    if any(word in said.lower() for word in obtain.DENIED):
        return None if logs_in or re.search(r'"auth"|"cred', client_settings()) else said
    return said if "manifest unknown" in said else None


def client_settings() -> str:
    return text_of(
        os.path.join(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
    )


def _ask_docker(reference: str) -> str | None:
    """The daemon's error. `docker manifest inspect` would dial without its proxy and mirrors."""
    source, sink = os.pipe()
    # The pipe stays open, since the daemon drops a request whose sender has hung up.
    with open(source, "rb"), open(sink, "wb", buffering=0) as request:
        request.write(f"GET /distribution/{quote(reference, safe='/:@')}/json HTTP/1.0\r\n\r\n".encode())
        answer = run(["docker", "system", "dial-stdio"], _SECONDS, source).stdout
    try:
        return " ".join(json.loads(answer.partition("\r\n\r\n")[2]).get("message", "").split()) or None
    except ValueError:
        return None


def _why_no_route(reference: str) -> str | None:
    """A Docker that is yet to be installed dials the registry itself, unless settings await it."""
    if re.search("mirror|prox|insecure", text_of(_SETTINGS)) or os.path.exists(_UNIT_SETTINGS):
        return None
    registry = obtain.registry_of(reference)
    name, _, port = (_DOCKER_HUB if urlsplit(registry).netloc else registry).partition(":")
    why = knock(name, int(port) if port.isdecimal() else 443)
    return why and f"{name} cannot be reached ({why})"
