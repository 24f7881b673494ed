"""The certificate and key that the stack names on this host."""

from __future__ import annotations

import ssl

from ...contract.router import TlsFiles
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


def end(tls: TlsFiles | None) -> int | None:
    """In seconds since 1970. The standard library has no public way to read a certificate's file."""
    if tls is None:
        return None
    decoded = ssl._ssl._test_decode_cert(tls.cert_file)  # type: ignore[attr-defined]
    return ssl.cert_time_to_seconds(decoded["notAfter"])


def _read(key: str, path: str) -> str:
    try:
        with open(path, encoding="ascii", errors="ignore") as file:
            return file.read().strip() + "\n"
    except OSError as error:
        raise Refusal(
            f"{path} cannot be read ({error.strerror}). Let this login read it, or correct router.tls.{key}."
        ) from None
