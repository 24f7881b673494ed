"""The `ssh` command line for a host. Callers give argv lists, which are quoted here."""

import functools
import ipaddress
import os
import re
import shlex
import subprocess
from collections.abc import Sequence

from ..contract.frozen import frozen
from ..contract.target import Ssh
from .quoting import for_any_shell

ALLOW_PLACEHOLDERS = "VLLM_CLUSTER_ALLOW_DOC_ADDRESSES"
CONNECT_SECONDS = 6
_HOP = re.compile(r"(?:ssh://)?(?:(?P<user>[^,]+)@)?\[?(?P<address>[\w.-]+)\]?(?::(?P<port>\d+))?")
_DOCUMENTATION = [ipaddress.ip_network(net) for net in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")]


class HostError(Exception):
    """Something that the user can mend. The message names the host, the cause and the next step."""


@frozen
class Hop(Ssh):
    """A jump host. It is offered the key of the host behind it, beside the default ones."""

    also_key_file: str | None = None


def is_placeholder(address: str) -> bool:
    if os.environ.get(ALLOW_PLACEHOLDERS) == "1":
        return False
    try:
        return any(ipaddress.ip_address(address) in network for network in _DOCUMENTATION)
    except ValueError:
        return False


def effective_config(settings: Ssh) -> dict[str, str]:
    """What OpenSSH would use for this host. It dials nothing."""
    return _ssh_config(tuple(_login_options(settings)), settings.address)


@functools.cache
def _ssh_config(options: tuple[str, ...], address: str) -> dict[str, str]:
    try:
        done = subprocess.run(
            ["ssh", "-G", *options, "--", address], capture_output=True, text=True, input=""
        )
    except FileNotFoundError:
        raise HostError("`ssh` is not on PATH. Install the OpenSSH client.") from None
    if done.returncode:
        raise HostError(
            f"{address}: ssh refuses its configuration: {done.stderr.strip()} Mend ~/.ssh/config."
        )
    return dict(line.partition(" ")[::2] for line in done.stdout.splitlines())


def jump_of(settings: Ssh) -> Ssh | None:
    """The one hop on the way to a host, from the stack or from `~/.ssh/config`."""
    config = effective_config(settings)
    jump = settings.jump or config.get("proxyjump")
    if not jump and "proxycommand" not in config:
        return None
    parts = _HOP.fullmatch(jump or "")
    if not parts or isinstance(settings, Hop):
        raise HostError(
            f"{settings.address}: ~/.ssh/config reaches it by ProxyCommand or by several hops, "
            "which Pulumi's SSH client cannot follow. Name one jump host in ssh.jump."
        )
    port = int(parts["port"]) if parts["port"] else None
    return Hop(parts["address"], parts["user"], port, also_key_file=settings.key_file)


def options(settings: Ssh, log: str | None = None) -> list[str]:
    """With `log`, ssh writes how it logged in to that file, and to `log`.jump for the hop."""
    return _options(settings, jump_of(settings), log, None)


def stored_options(settings: Ssh, strict: bool | None) -> list[str]:
    """For the state, so they repeat nothing that ssh reads in each operator's own `~/.ssh/config`.

    `strict` is how the state has host keys checked, if it does. Only a jump host that needs ssh.keyFile is
    taken from that file.
    """
    return _options(settings, jump_of(settings) if settings.jump or settings.key_file else None, None, strict)


def _options(settings: Ssh, hop: Ssh | None, log: str | None, strict: bool | None) -> list[str]:
    is_strict = strict
    if strict is None:
        is_strict = effective_config(settings).get("stricthostkeychecking") in ("true", "yes")
    words = [*_login_options(settings), *(["-v", "-E", log] if log else [])]
    for option in (
        "BatchMode=yes",
        f"StrictHostKeyChecking={'yes' if is_strict else 'accept-new'}",
        f"ConnectTimeout={CONNECT_SECONDS}",
        "ServerAliveInterval=10",
        "ServerAliveCountMax=6",
        # A connection shared by ~/.ssh/config would hide which key logs in.
        "ControlPath=none",
        "ClearAllForwardings=yes",
        "RemoteCommand=none",
    ):
        words += ["-o", option]
    if hop:
        # ProxyJump would not hand these options on to the hop.
        own = _options(hop, jump_of(hop), log and f"{log}.jump", strict)
        proxy = shlex.join(["ssh", *own]).replace("%", "%%")
        words += ["-o", f"ProxyCommand={proxy} -W %h:%p -- {shlex.quote(hop.address)}"]
    return words


def command(settings: Ssh, argv: Sequence[str], log: str | None = None, terminal: bool = False) -> list[str]:
    if is_placeholder(settings.address):
        raise HostError(f"{settings.address} is a placeholder. Put your server's address in hosts[].address.")
    return [
        "ssh",
        *options(settings, log),
        "-t" if terminal else "-T",
        "--",
        settings.address,
        for_any_shell(f"exec {shlex.join(argv)}"),
    ]


def _login_options(settings: Ssh) -> list[str]:
    words = []
    if settings.user:
        words += ["-l", settings.user]
    if settings.port:
        words += ["-p", str(settings.port)]
    if settings.key_file:
        words += ["-i", settings.key_file, "-o", "IdentitiesOnly=yes"]
    if isinstance(settings, Hop) and settings.also_key_file:
        # Naming one key would hide the default ones, which the hop may be the only one to know.
        for path in (settings.also_key_file, "~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"):
            words += ["-o", f'IdentityFile="{path}"']
    return words
