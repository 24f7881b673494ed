"""What the operator's commands show of a router. No key leaves the host."""

from __future__ import annotations

import re

from ...contract.router import APPLIED, HAPROXY_CONFIG, KEEPALIVED_CONFIG, Settings
from ..host import container_logs
from ..host.folder import Folder
from ..host.support import redact
from . import containers

_LOG_LINES = 2000
# A weak key can be found from its hash.
_KEY_HASH = re.compile(r"\b[0-9A-Fa-f]{64}\b")


def settings(folder: Folder) -> Settings | None:
    applied = folder.load(APPLIED)
    return applied.settings if applied else None


def support_files(folder: Folder) -> dict[str, str]:
    applied = folder.load(APPLIED)
    texts = {name.rpartition("/")[2]: folder.read_text(name) for name in (HAPROXY_CONFIG, KEEPALIVED_CONFIG)}
    if containers.every(folder):
        texts["containers.log"] = "\n".join(container_logs.after(folder, {}, _LOG_LINES).lines)
    keys = sorted(applied.keys if applied else [], key=len, reverse=True)
    return {name: _KEY_HASH.sub("***", redact(text, keys)) for name, text in texts.items() if text}
