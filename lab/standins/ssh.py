"""Dials as pulumi-command's Go client does: no ssh_config, no known_hosts, no default key files."""

import io
import itertools
import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import paramiko
from paramiko.agent import AgentSSH
from paramiko.kex_curve25519 import KexCurve25519

from .resource import Call, Failure, Properties

ERRORS = (OSError, EOFError, paramiko.SSHException)
_DEFAULTS = {"user": "root", "port": 22, "dialErrorLimit": 10, "perDialTimeout": 15}

logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _Transport(paramiko.Transport):
    """Offers Curve25519 under its standard name too, as Go does; paramiko knows only the older one."""

    _kex_info = paramiko.Transport._kex_info | {"curve25519-sha256": KexCurve25519}  # type: ignore[attr-defined]
    _preferred_kex = ("curve25519-sha256", *paramiko.Transport._preferred_kex)  # type: ignore[attr-defined]


@contextmanager
def connect(call: Call, connection: Properties) -> Iterator[paramiko.Transport]:
    with ExitStack() as stack:
        proxy = None
        if "proxy" in connection:
            try:
                proxy = _dial(call, _DEFAULTS | connection["proxy"], None, stack)
            except Failure as failure:
                raise Failure(f"proxy: {failure}") from failure
        yield _dial(call, _DEFAULTS | connection, proxy, stack)


def _dial(
    call: Call, endpoint: Properties, proxy: paramiko.Transport | None, stack: ExitStack
) -> paramiko.Transport:
    keys = _keys(endpoint, stack)
    host_key = endpoint.get("hostKey", "").split()[:2]
    if "hostKey" in endpoint and (len(host_key) < 2 or not host_key[1].startswith("AAAA")):
        raise Failure("failed to parse host key: ssh: no key found")
    limit, attempts = endpoint["dialErrorLimit"], itertools.count()
    while True:
        attempt = next(attempts)
        try:
            transport = _open(endpoint, proxy)
            stack.callback(transport.close)
            _log_in(transport, endpoint["user"], host_key, keys)
        except ERRORS as error:
            if 0 <= limit <= attempt:
                raise Failure(f"after {attempt} failed attempts: {error}") from error
        else:
            return transport
        call.status(f"Dial {attempt + 1}/{limit if limit >= 0 else 'inf'} failed: retrying")
        if call.cancelled.wait(min(0.1 * 1.5 ** min(attempt, 10), 5)):
            raise Failure("context canceled")


def _open(endpoint: Properties, proxy: paramiko.Transport | None) -> paramiko.Transport:
    address, timeout = (endpoint["host"], endpoint["port"]), endpoint["perDialTimeout"] or None
    if proxy:
        return _Transport(proxy.open_channel("direct-tcpip", address, ("0.0.0.0", 0), timeout=timeout))
    try:
        stream = socket.create_connection(address, timeout)
    except OSError as error:
        reason = f"connect: {error.strerror.lower()}" if error.strerror else "i/o timeout"
        raise OSError(f"dial tcp {address[0]}:{address[1]}: {reason}") from error
    # Go's defaults, which are what ends a command whose host lost power.
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 15)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 15)
    return _Transport(stream)


def _log_in(
    transport: paramiko.Transport, user: str, host_key: list[str], keys: Sequence[paramiko.PKey]
) -> None:
    try:
        if host_key:
            transport.get_security_options().key_types = host_key[:1]
        transport.start_client()
        if host_key and transport.get_remote_server_key().get_base64() != host_key[1]:
            raise paramiko.SSHException("ssh: host key mismatch")
        for key in keys:
            with suppress(paramiko.AuthenticationException):
                transport.auth_publickey(user, key)
                return
        raise paramiko.SSHException("ssh: unable to authenticate, no supported methods remain")
    except (*ERRORS, ValueError) as error:
        transport.close()
        raise paramiko.SSHException(f"ssh: handshake failed: {error}") from error


def _keys(endpoint: Properties, stack: ExitStack) -> Sequence[paramiko.PKey]:
    """The given key, else the agent's. A dead agent is an error either way."""
    path = endpoint.get("agentSocketPath", os.environ.get("SSH_AUTH_SOCK") or None)
    offered = () if path is None else stack.enter_context(closing(_Agent(path))).get_keys()
    if "privateKey" not in endpoint:
        return offered
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError):
            return [kind.from_private_key(io.StringIO(endpoint["privateKey"]))]
    raise Failure("ssh: no key found, or it is passphrase protected")


class _Agent(AgentSSH):
    """paramiko.Agent takes its path only from the environment."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(path)
            self._connect(self._socket)  # type: ignore[attr-defined]
        except ERRORS as error:
            self.close()
            raise Failure(f"dial unix {path}: {error}") from error

    def close(self) -> None:
        self._socket.close()
