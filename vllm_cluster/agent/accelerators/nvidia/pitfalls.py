"""Settings of NVIDIA hosts that pass every other check, and fail the start."""

from __future__ import annotations

import re
from ipaddress import ip_address, ip_network
from typing import Iterator, Mapping

from ....contract.cards import Cards
from ....contract.checks import Host, RoceLink
from ....contract.findings import Finding
from ...host.text import text_of
from ...versions import older
from . import images, nvidia_smi, rdma, roce

TOOLKIT_CONFIG = "/etc/nvidia-container-runtime/config.toml"
CROSS_NIC = "NCCL_CROSS_NIC"


def skips_cgroups() -> bool:
    return bool(re.search(r"^\s*no-cgroups\s*=\s*true", text_of(TOOLKIT_CONFIG), re.MULTILINE))


def check_cgroups(host: Host, runs: bool) -> Iterator[Finding]:
    if skips_cgroups() and not host.privileged and not host.cdi:
        yield Finding(
            "toolkit-cgroups",
            f"{TOOLKIT_CONFIG} has no-cgroups = true, so a container may not open its GPUs "
            "(`Failed to initialize NVML: Unknown Error`). Set it to false, or set container.cdi to true.",
            "warning" if runs else "error",
            keys=["container.cdi"],
        )


def check_engine(env: Mapping[str, str], cards: list[int], spans_hosts: bool) -> Iterator[Finding]:
    yield from check_forward_compatibility(env, nvidia_smi.read())
    # With one card, a host has no second rail to choose.
    if spans_hosts and len(cards) > 1 and roce.VARIABLE in env:
        yield from check_rails(env, roce.read_links(adapters_in(env)))


def adapters_in(env: Mapping[str, str]) -> list[str]:
    """Those that NCCL is held to. A pattern or an exclusion names none."""
    return [name.partition(":")[0] for name in rdma.named_in(env.get(roce.VARIABLE, ""))]


def check_forward_compatibility(env: Mapping[str, str], cards: Cards) -> Iterator[Finding]:
    """On an older driver, an image may load a libcuda of its own, which GeForce cards refuse."""
    paired = images.paired_driver(env.get("CUDA_VERSION", ""))
    names = sorted({card.name for card in cards.devices if re.search("GeForce|TITAN", card.name)})
    if names and paired and cards.driver and older(cards.driver, paired.split(".")[0]):
        yield Finding(
            "forward-compatibility",
            f"driver {cards.driver} is older than the image's CUDA {env['CUDA_VERSION']}, and the {names[0]} "
            "cannot use CUDA's compatibility library, so the start may fail with error 804. "
            f"Upgrade the driver to {paired} or later, or use an older image.",
            "warning",
        )


def check_rails(env: Mapping[str, str], links: list[RoceLink]) -> Iterator[Finding]:
    gap = None if env.get(CROSS_NIC) == "0" else gap_between_rails(links)
    if gap:
        yield Finding(
            "rdma-rails",
            f"{gap}, and NCCL may pair adapters of different rails and time out. "
            f"Set `{CROSS_NIC}: 0` in serve.env, or route between the rails.",
            "warning",
            keys=["serve.env"],
        )


def gap_between_rails(links: list[RoceLink]) -> str | None:
    """A port with no route to this host's other ports has none to their rails on other hosts either."""
    addressed = [link for link in links if link.addresses]
    for link in addressed:
        networks = [ip_network(route) for route in link.routes]
        for other in addressed:
            reached = any(ip_address(one) in network for one in other.addresses for network in networks)
            if other is not link and not reached:
                return f"{link.adapter} has no route to the rail of {other.adapter} ({other.addresses[0]})"
    return None
