"""What has drifted of this host's monitoring, and which alerts fire. Read-only."""

from __future__ import annotations

import hashlib
import json

from ...contract import files
from ...contract.monitoring import PROMETHEUS, WRITTEN, Alert, SeenMonitoring
from ...contract.router import SeenContainer
from ..host.folder import Folder
from ..report import Refusal
from . import containers


def observe(folder: Folder, digest: str | None) -> SeenMonitoring:
    """`digest` is that of the last `up`, so that the user's own edit is no drift."""
    found = [
        SeenContainer(one.id, one.name, containers.fault(folder, one)) for one in containers.every(folder)
    ]
    return SeenMonitoring(found, _config_fault(folder, digest) if digest else None)


def firing(folder: Folder) -> list[Alert] | None:
    """None if this host has no monitoring."""
    written = folder.load(WRITTEN)
    if written is None:
        return None
    answer = containers.get(written.ports[PROMETHEUS], "/api/v1/alerts")
    if answer is None:
        raise Refusal("Prometheus does not answer. See `vllm-cluster logs --group monitoring`.")
    return [
        Alert(
            one["labels"]["alertname"],
            one["labels"]["severity"],
            one["labels"]["host"],
            one["labels"].get("group"),
            one["annotations"]["summary"],
            one["annotations"]["next"],
            one["activeAt"],
        )
        for one in json.loads(answer)["data"]["alerts"]
        if one["state"] == "firing"
    ]


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _config_fault(folder: Folder, digest: str) -> str | None:
    written = folder.load(WRITTEN)
    if written is None or not folder.names(files.OWNERS):
        return "monitoring's settings are not on the host"
    if written.digest != digest:
        return "an unfinished `up` left monitoring other settings"
    edited = (name for name, sha in written.files.items() if sha256_of(folder.read_text(name) or "") != sha)
    return next((f"{name} is not as it should be" for name in edited), None)
