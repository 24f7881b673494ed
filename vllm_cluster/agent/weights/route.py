"""Whether this host could download a model. It downloads nothing."""

from __future__ import annotations

import contextlib
import os
import re
from urllib.parse import urlsplit

from ...contract.weights import Download
from ..checks.probe import knock
from ..images import identity, sources
from ..report import Refusal

_HUBS = {"huggingface": "https://huggingface.co", "modelscope": "https://www.modelscope.cn"}
_DETOURS = re.compile(r"(https?|all)_proxy|HF_ENDPOINT|MODELSCOPE_(ENDPOINT|DOMAIN)", re.IGNORECASE)


def why_no_download(download: Download) -> str | None:
    """None unless it is sure to fail."""
    variables = list(os.environ)
    with contextlib.suppress(Refusal):
        image = identity.inspected(download.image)
        variables += image.env if image else []
    if download.proxy or any(map(_DETOURS.fullmatch, variables)) or '"proxies"' in sources.client_settings():
        return None
    url = urlsplit(download.endpoint or _HUBS[download.hub])
    try:
        port = url.port or (80 if url.scheme == "http" else 443)
    except ValueError as error:
        return str(error)
    why = knock(url.hostname or "", port)
    return why and f"{url.hostname} cannot be reached ({why})"
