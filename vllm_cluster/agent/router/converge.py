"""Brings HAProxy to a config: checked first, swapped by one rename, and loaded without cutting a request."""

from __future__ import annotations

import os

from ...contract.container import Mount
from ...contract.router import APPLIED, CONFIG, HAPROXY_CONFIG, MOUNT, RUN, WEIGHTS, Applied
from ..host.docker import mount_option
from ..host.folder import Folder
from ..host.shell import run
from ..host.text import quoted
from ..report import Refusal
from . import drains, master, render, smg

_CANDIDATE = f"{CONFIG}/candidate.cfg"


def converge(folder: Folder, applied: Applied) -> None:
    """The caller holds the folder's lock."""
    text, before = render.config(applied), folder.read_text(HAPROXY_CONFIG)
    smg.converge(folder, applied.settings)
    is_written = is_on_disk(folder, applied)
    if not is_written:
        try_config(folder, applied)
        folder.write_bytes(HAPROXY_CONFIG, text.encode(), mode=0o600)
    wanted = render.description(text)
    stale = [one for one in master.running(folder) if not is_written or one.description() != wanted]
    folder.write_bytes(WEIGHTS, render.weights(applied.settings.routes, drains.current(folder)).encode())
    if not all(one.reload(wanted) for one in stale):
        if before:
            folder.write_bytes(HAPROXY_CONFIG, before.encode(), mode=0o600)
        raise Refusal(
            "HAProxy did not load its new config, and goes on with the old one. "
            f"See that the port {applied.settings.port} is free, and read `docker logs` of its container."
        )
    folder.save(APPLIED, applied, mode=0o600)
    drains.apply(folder)
    for name in (f"{CONFIG}/{name}" for name in folder.names(CONFIG) if name.endswith(".pem")):
        if name != render.pem_name(applied.pem):
            folder.remove(name)


def is_on_disk(folder: Folder, applied: Applied) -> bool:
    has_pem = not applied.pem or folder.read_text(render.pem_name(applied.pem)) == applied.pem
    return has_pem and folder.read_text(HAPROXY_CONFIG) == render.config(applied)


def try_config(folder: Folder, applied: Applied) -> None:
    """Has the router's image read it. Nothing that serves is touched."""
    for name in (CONFIG, RUN):
        # Whoever reaches the socket commands HAProxy.
        os.chmod(folder.make(name), 0o700)
    if applied.pem:
        folder.write_bytes(render.pem_name(applied.pem), applied.pem.encode(), mode=0o600)
    folder.write_bytes(_CANDIDATE, render.config(applied).encode(), mode=0o600, durable=False)
    mount = mount_option(Mount(f"{folder}/{CONFIG}", f"{MOUNT}/{CONFIG}", read_only=True))
    options = ["--rm", "--network", "host", "--user", "0", "--mount", mount, "--entrypoint", "haproxy"]
    image = applied.settings.image
    result = run(["docker", "run", *options, image, "-c", "-f", f"{MOUNT}/{_CANDIDATE}"], 120)
    folder.remove(_CANDIDATE)
    if not result.ok:
        alerts = " ".join(line for line in result.text.splitlines() if "[ALERT]" in line)
        fault = "does not accept" if alerts else "could not be run to check"
        raise Refusal(
            f"{image} {fault} the router's config, so it was not loaded: "
            f"{quoted(alerts or result.text)}. router.image needs HAProxy 2.6 or later, with OpenSSL."
        )
