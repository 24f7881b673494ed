"""A host's ports, and whether anything would suffer from a test of them. It changes nothing."""

from __future__ import annotations

import contextlib

from ...contract.container import FOLDER_LABEL
from ...contract.fabric import TCP, FabricHost, Port, Survey
from .. import accelerators
from ..host import docker, network
from ..host.folder import Folder
from ..report import Refusal
from ..service import control
from . import counters


def read(folder: Folder, host: FabricHost) -> Survey:
    address = host.cluster_address
    name = network.interfaces().get(address)
    if name is None:
        raise Refusal(f"no interface has {address}. Set hosts[].clusterAddress.")
    sysfs = f"/sys/class/net/{name}"
    pcie, pcie_max = counters.pcie_rates(f"{sysfs}/device")
    errors = counters.total(f"{sysfs}/statistics", ["rx_crc_errors", "rx_frame_errors"])
    nic = Port(name, TCP, address, "", network.link_of(name).gbit, pcie, pcie_max, errors)
    return accelerators.get(host.platform).survey(folder, host, nic)


def work(folder: Folder, host: FabricHost) -> str | None:
    """What runs here. Other stacks and engines that were started by hand share the links."""
    paths = {str(folder)}
    with contextlib.suppress(Refusal):
        paths.update(one.labels[FOLDER_LABEL] for one in docker.containers(FOLDER_LABEL) if one.running)
    for other in map(Folder, sorted(paths)):
        try:
            status = control.status(other)
        except PermissionError:
            return f"another user's cluster, {other.path.name}, may be serving"
        if status and status.node.phase != "idle":
            return f"the engine of {other.path.name} runs"
    accelerator = accelerators.get(host.platform)
    with contextlib.suppress(Refusal):
        for card in filter(accelerator.is_held, accelerator.read().devices):
            return f"{accelerator.noun} {card.id} is in use"
    return None
