"""smg's workers files, and its health. Its only workers are two ports of HAProxy."""

from __future__ import annotations

import contextlib
import http.client
import json

from ...contract.router import Settings
from ...contract.split import DECODE, PREFILL, WORKERS, Split
from ..host.folder import Folder

_ANSWER_SECONDS = 10


def workers(split: Split) -> str:
    # Without a connector no KV moves. Ascend's Mooncake hands over as NIXL does, not as smg's Mooncake.
    shared = {"model_id": split.model, "kv_connector": "NixlConnector"}
    listed = [
        {"url": f"http://127.0.0.1:{split.port_of(role)}", "worker_type": role, **shared}
        for role in (PREFILL, DECODE)
    ]
    return json.dumps({"version": 1, "workers": listed}, indent=2) + "\n"


def outdated(folder: Folder, settings: Settings) -> list[Split]:
    return [split for split in settings.splits if folder.read_text(split.workers_file) != workers(split)]


def converge(folder: Folder, settings: Settings) -> None:
    for split in outdated(folder, settings):
        folder.write_bytes(split.workers_file, workers(split).encode())
    wanted = {split.workers_file for split in settings.splits}
    for name in {f"{WORKERS}/{name}" for name in folder.names(WORKERS)} - wanted:
        folder.remove(name)


def is_ready(split: Split) -> bool:
    link = http.client.HTTPConnection("127.0.0.1", split.port, timeout=_ANSWER_SECONDS)
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(link):
        link.request("GET", "/readiness")
        return link.getresponse().status == 200
    return False
