"""The servers, and how to reach them."""

import ipaddress
from typing import Annotated

from pydantic import AfterValidator

from .values import AbsolutePath, DeviceIds, Environment, OneOrMany, Port, Section, Text, Word, matching


def _ipv4(address: str) -> str:
    try:
        return str(ipaddress.IPv4Address(address))
    except ValueError:
        raise ValueError(f"`{address}` is not an IPv4 address. Write one such as 10.0.0.11.") from None


Ipv4 = Annotated[str, AfterValidator(_ipv4)]
Interface = Annotated[str, matching(r"\w[\w.:-]*", "Name one interface, such as bond0.")]


class Ssh(Section):
    user: Annotated[str, matching(r"\w[\w.@-]*", "Write a login name.")] | None = None
    """Login name: root, or a member of the docker group. Default: what `ssh` would use."""
    port: Port | None = None
    """SSH port. Default: what `ssh` would use."""
    key_file: str | None = None
    """Private key on your machine. Default: the SSH agent and `~/.ssh/config`."""
    jump: Annotated[str, matching(r"\w[\w.@:-]*", "Write one jump host as [user@]host[:port].")] | None = None
    """One jump host, as `[user@]host[:port]` or an alias."""


class Host(Section):
    name: Annotated[
        Text, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", "Use letters, digits, `.`, `_` and `-`.")
    ]
    """The host's name in messages, commands and resource names."""
    address: Annotated[
        str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "Write an IPv4 address, a name or an SSH alias alone.")
    ]
    """Where SSH connects: an IPv4 address, a name or an alias of `~/.ssh/config`."""
    cluster_address: Ipv4 | None = None
    """The IPv4 address for traffic between hosts. Default: `address`."""
    interface: Interface | None = None
    """The NIC for traffic between hosts. Default: the one that has `clusterAddress`."""
    adapters: Annotated[list[Word], OneOrMany] | None = None
    """RDMA adapters for `NCCL_IB_HCA`. Default: the active ones."""
    devices: DeviceIds | None = None
    """The cards to use, such as `4-7`. Default: the first ones, as many as `serve.parallel` needs."""
    model_path: AbsolutePath | None = None
    """Where this host keeps the weights, if not at `model.path`."""
    env: Environment = {}
    """Environment variables for vLLM on this host. They override `serve.env`."""
    ssh: Ssh = Ssh()
    """SSH settings for this host. They override the top-level `ssh`."""
