"""The certificate and key that the stack names on this host."""

from __future__ import annotations

import re
import ssl

from ...contract.router import TlsFiles
from ..metrics.certificate import end_of
from ..report import Refusal


def read_pem(tls: TlsFiles | None) -> str:
    """Both in one text, as HAProxy takes them."""
    if tls is None:
        return ""
    pem = _read("certFile", tls.cert_file) + _read("keyFile", tls.key_file)

    def no_password() -> str:
        raise Refusal(f"{tls.key_file} has a passphrase. Give router.tls.keyFile a key without one.")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(tls.cert_file, tls.key_file, no_password)
    except ssl.SSLError as error:
        pair = f"{tls.cert_file} and {tls.key_file}"
        cause = error.reason or "not PEM"
        raise Refusal(f"{pair} are not a certificate and its key ({cause}). Correct router.tls.") from None
    return pem


def end(pem: str) -> int | None:
    """That of the first certificate, which is the router's own."""
    first = re.search(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", pem, re.S)
    return end_of(first[0]) if first else None


def _read(key: str, path: str) -> str:
    try:
        with open(path, encoding="ascii", errors="ignore") as file:
            return file.read().strip() + "\n"
    except OSError as error:
        raise Refusal(
            f"{path} cannot be read ({error.strerror}). Let this login read it, or correct router.tls.{key}."
        ) from None
