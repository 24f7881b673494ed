"""When the certificate that the engine serves ends. A renewed file does not count until it is served."""

from __future__ import annotations

import calendar
import re
import ssl
import time
from typing import Iterator
from urllib.parse import urlsplit

from ...contract import metrics
from .text import Sample

# Python reads out only a certificate that it trusts. In DER, the validity is the first pair of times.
_TIME = rb"(?:\x17\x0d\d{12}Z|\x18\x0f\d{14}Z)"
_VALIDITY = re.compile(rb"\x30[\x1e\x20\x22]%s(%s)" % (_TIME, _TIME))


def served_at(origin: str) -> Iterator[Sample]:
    place = urlsplit(origin)
    pem = ssl.get_server_certificate((str(place.hostname), int(place.port or 443)))
    yield Sample(metrics.CERTIFICATE_END, end_of(pem))


def end_of(pem: str) -> int | None:
    found = _VALIDITY.search(ssl.PEM_cert_to_DER_cert(pem))
    if not found:
        return None
    text = found[1][2:].decode()
    return calendar.timegm(time.strptime(text, "%y%m%d%H%M%SZ" if len(text) == 13 else "%Y%m%d%H%M%SZ"))
