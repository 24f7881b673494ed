"""Gets the image from a registry or an archive."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
from typing import Iterator

from ...contract.images import ENGINE_KEY, archive_key
from ..host.docker import docker
from ..host.hangup import on_hangup
from ..host.shell import run, which
from ..report import Refusal, progress
from ..transfer.unnamed import unnamed_file
from .identity import inspected
from .room import require_room
from .stream import UNPACK_FAILED

_DOCKER_HUB = "https://index.docker.io/v1/"
_LOAD_SECONDS = 6 * 3600
DENIED = ("unauthorized", "denied", "no basic auth", "authorization failed")
UNREACHED = "Docker here uses"
"""In the refusal of a pull that did not get to the registry."""
# Go's words for a request that got no answer: `Get "URL": cause`, without the quotes before Go 1.14.
NO_ANSWER = re.compile(r'\b(Get|Head) "?https?://\S+: |dial tcp|proxyconnect')


def has_archive(archive: str) -> bool:
    return os.path.isfile(archive)


def load(image: str, archive: str, key: str = ENGINE_KEY) -> None:
    """`key` is the stack's, which names the image."""
    require_room(os.path.getsize(archive))
    progress(f"loading {archive}")
    result = run(["docker", "load", "--input", archive], _LOAD_SECONDS, attended=True)
    if not result.ok or UNPACK_FAILED in result.stdout:
        raise Refusal(
            f"Docker cannot load {archive}: {result.text.rstrip('.')}. "
            f"Check that {archive_key(key)} names a whole `docker save` file, and that the disk has room."
        )
    if not inspected(image):
        held = ", ".join(line.partition(": ")[2] for line in result.stdout.splitlines() if ": " in line)
        raise Refusal(f"{archive} holds {held}, not {image}. Correct {key} or {archive_key(key)}.")


def reference_of(image: str, mirror: str | None) -> str:
    return f"{mirror.rstrip('/')}/{image}" if mirror else image


def pull(image: str, mirror: str | None, user: str | None, token: str | None, key: str = ENGINE_KEY) -> None:
    reference = reference_of(image, mirror)
    progress(f"pulling {reference}")
    with _login(reference, user, token) as options:
        argv = [which("docker") or "docker", *options, "pull", reference]
        with subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            try:
                with on_hangup(process.kill):
                    last = _follow(process)
            except BaseException:
                process.kill()
                raise
    if process.returncode:
        raise Refusal(f"cannot pull {reference}: {last.rstrip('.')}. {_advice(last, key)}")
    if mirror:
        docker("tag", reference, image)


def _advice(error: str, key: str) -> str:
    if any(word in error.lower() for word in DENIED):
        return "Check the name, container.registryUser and the secret registryToken."
    advice = f"Check the name. Without a route to its registry, set container.mirror or {archive_key(key)}"
    if not NO_ANSWER.search(error):
        return f"{advice}."
    proxy = run(["docker", "info", "--format", "{{.HTTPSProxy}}"]).stdout.strip().rpartition("@")[2]
    return f"{UNREACHED} {f'the proxy {proxy}' if proxy else 'no proxy'}. {advice}, or give Docker a proxy."


def registry_of(reference: str) -> str:
    """The key under which Docker looks for this image's credentials."""
    first, slash, _ = reference.partition("/")
    is_host = slash and ("." in first or ":" in first or first == "localhost")
    return first if is_host and first not in ("docker.io", "index.docker.io") else _DOCKER_HUB


def _follow(process: subprocess.Popen[bytes]) -> str:
    """Reports each finished layer, and returns the last line."""
    assert process.stdout
    layers, done, line = set(), set(), ""
    for raw in process.stdout:
        line = raw.decode(errors="replace").strip() or line
        layer, _, state = line.partition(": ")
        if state in ("Pulling fs layer", "Pull complete"):
            layers.add(layer)
        if state == "Pull complete":
            done.add(layer)
            progress(f"pulled layer {len(done)} of {len(layers)}")
    return line


@contextlib.contextmanager
def _login(reference: str, user: str | None, token: str | None) -> Iterator[list[str]]:
    """Docker's options for one pull. `docker login` would leave the token in the user's home."""
    if not token:
        yield []
        return
    auth = base64.b64encode(f"{user}:{token}".encode()).decode()
    config = json.dumps({"auths": {registry_of(reference): {"auth": auth}}})
    with tempfile.TemporaryDirectory() as folder, unnamed_file(config) as file:
        os.symlink(file, f"{folder}/config.json")
        yield ["--config", folder]
