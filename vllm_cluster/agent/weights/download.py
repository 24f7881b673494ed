"""Downloads a model in a throwaway container of the stack's image, so that the host needs no hub client."""

from __future__ import annotations

import contextlib
import filecmp
import json
import os
import pkgutil
import re
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import IO, Iterator
from urllib.parse import urlsplit

from ...contract.container import Mount
from ...contract.weights import ORIGIN, Download
from ..host import threads
from ..host.docker import mount_option
from ..host.folder import Folder
from ..host.hangup import on_hangup
from ..host.shell import which
from ..report import Refusal, progress
from ..transfer import locks
from ..transfer.meter import Meter
from . import hub_client, incoming
from .hub_client import Event, Order
from .record import root_of

_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
# Newer Hugging Face clients give each attempt a file of its own, and never return to one.
_ABANDONED = re.compile(r".*\.[0-9a-f]{8}\.incomplete")
_URL_LOGIN = re.compile(r"://[^/\s]*@")
_PROXY_ADVICE = "Check proxy.url, proxy.user and the secret proxyPassword."
_ADVICE = {
    "ModuleNotFound": "The image lacks this hub's client. Use one that has it, or put the weights on a host.",
    r"ProxyError|\b407\b": _PROXY_ADVICE,
    r"\b40[134]\b|NotFound|NotExist|Gated|Authenticat|Permission": (
        "Check the source's repo and revision, and the secret hubToken if the model is private or gated."
    ),
    "Connect|Network|Time[dO]|resolve": (
        "This host has no working route to the hub. Set proxy.url, or the source's endpoint to a mirror, "
        "or model.fromHost to a host with a route, or put the weights on any one host."
    ),
    "": "Run `pulumi up` again: whole files are kept.",
}


def fetch(path: str, download: Download, token: str | None, overwrite: bool, proxy: dict[str, str]) -> None:
    """`proxy` has the variables of the stack's proxy, if it names one."""
    root, origin = root_of(path), download.origin
    staging = incoming.make(root, "download")
    locks.reserve(staging)
    for file in Path(staging).rglob("*.incomplete"):
        if _ABANDONED.fullmatch(file.name):
            file.unlink()
    progress(f"downloading {origin.repo} into {root}")
    env = {**_environment(download.endpoint), **proxy}
    order = Order(download.hub, origin.repo, origin.revision, token, env)
    outcome = _run_client(root, staging, download.image, order)
    if outcome.files is None:
        raise Refusal(f"cannot download {origin.repo}: {explain(outcome.error, token, bool(proxy))}")
    _keep(root, staging, [name for name in outcome.files if not name.startswith(".")], overwrite)
    Folder(root).save(ORIGIN, origin)


def explain(said: str, token: str | None, proxied: bool) -> str:
    error = _URL_LOGIN.sub("://[secret]@", said.replace(token, "[secret]") if token else said)
    advice = next(text for pattern, text in _ADVICE.items() if re.search(pattern, error))
    # Clients often report a proxy's refusal as if it were the hub's.
    if proxied and advice is not _PROXY_ADVICE:
        advice += f" The proxy may be the cause, too. {_PROXY_ADVICE}"
    return f"{error[:400].rstrip('.')}. {advice}"


def _keep(root: str, staging: str, names: list[str], overwrite: bool) -> None:
    present = {name for name in names if os.path.lexists(f"{root}/{name}")}
    same = set(filecmp.cmpfiles(root, staging, present, shallow=False)[0])
    if present - same and not overwrite:
        raise Refusal(
            f"{root}/{min(present - same)} differs from the hub's. Move it away, or set model.overwrite "
            "to true, then run `pulumi up` again. The download is kept."
        )
    incoming.move_into_place(root, staging, [name for name in names if name not in same], sorted(present))


def _environment(mirror: str | None) -> dict[str, str]:
    # Clients keep logins and logs in the home folder, which is in memory and ends with the container.
    env = {"HOME": "/dev/shm", "HF_HOME": "/dev/shm/hf", "MODELSCOPE_CACHE": "/dev/shm/ms"}
    env.update(HF_HUB_OFFLINE="0", HF_HUB_DISABLE_TELEMETRY="1", HF_XET_CHUNK_CACHE_SIZE_BYTES="0")
    env.update(USER="download", HF_HUB_DISABLE_PROGRESS_BARS="1", TQDM_DISABLE="1")
    # ModelScope's client would otherwise probe for a cloud's metadata service.
    env.update(MODELSCOPE_DOWNLOAD_INTRA_CLOUD="false", INTRA_CLOUD_ACCELERATION="false")
    env.update((name, os.environ[name]) for name in _PROXIES if name in os.environ)
    if mirror:
        endpoint = mirror.rstrip("/")
        # Xet would fetch the files from the hub's own storage, past the mirror.
        env.update(HF_ENDPOINT=endpoint, HF_HUB_DISABLE_XET="1")
        env.update(MODELSCOPE_ENDPOINT=endpoint, MODELSCOPE_DOMAIN=urlsplit(endpoint).netloc)
    return env


def _command(root: str, staging: str, image: str) -> list[str]:
    script = pkgutil.get_data(__package__, "hub_client.py")
    assert script
    mount = mount_option(Mount(staging, hub_client.TARGET, read_only=False))
    options = ["--rm", "--interactive", "--network", "host", "--log-driver", "none", "--mount", mount]
    options += ["--mount", mount_option(Mount(root, hub_client.PRESENT, read_only=True))]
    options += ["--user", f"{os.getuid()}:{os.getgid()}", "--env", "NVIDIA_VISIBLE_DEVICES=void"]
    program = ["--entrypoint", "python3", image, "-c", threads.before(script.decode())]
    return [which("docker") or "docker", "run", *options, *program]


def _run_client(root: str, staging: str, image: str, order: Order) -> Event:
    """Returns the client's last word: `files` or `error`."""
    argv, pipe, held = _command(root, staging, image), subprocess.PIPE, locks.descriptors
    with tempfile.TemporaryFile() as log, contextlib.ExitStack() as running:
        client = subprocess.Popen(argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=log, pass_fds=held)
        assert client.stdin and client.stdout
        running.enter_context(client)
        watching = running.enter_context(contextlib.ExitStack())
        with contextlib.suppress(BrokenPipeError):
            client.stdin.write(json.dumps(order).encode() + b"\n")
        for event in _events(client.stdout):
            if event.total is not None:
                incoming.require_space(root, staging, event.total)
                watching.enter_context(_watched(staging, event.total, client.stdin))
                client.stdin.write(b"go\n")
            elif event.checking:
                watching.close()
                progress("checking the download against the hub's checksums")
            else:
                return event
        client.wait()
        log.seek(0)
        said = " ".join(log.read().decode(errors="replace").split())
        return Event(error=said[-400:] or "the client was killed")


def _events(output: IO[bytes]) -> Iterator[Event]:
    mark = hub_client.MARK.encode()
    return (Event(*json.loads(line[len(mark) :])) for line in output if line.startswith(mark))


@contextlib.contextmanager
def _watched(staging: str, total: int, lifeline: IO[bytes]) -> Iterator[None]:
    """Shows progress. Once nobody is there to see it, closing the `lifeline` ends the client."""
    meter, ended = Meter("downloaded", total), threading.Event()
    meter.keep(incoming.used_bytes(staging))

    def watch() -> None:
        with contextlib.suppress(BrokenPipeError):
            while not ended.wait(1):
                meter.add(incoming.used_bytes(staging) - meter.kept - meter.moved)

    threading.Thread(target=watch, daemon=True).start()
    try:
        with on_hangup(lifeline.close):
            yield
    finally:
        ended.set()
