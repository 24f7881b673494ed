"""What an NVIDIA host can tell of a failed run."""

from __future__ import annotations

import json
import re

from ....contract.checks import RoceLink
from ....contract.diagnosis import Fact
from ...facts.run import Probe, Run, lasting, passing
from ...host import docker
from ...host.shell import run as run_program
from . import checks, driver, nvidia_smi, pitfalls, rdma, roce

_XID = re.compile(r"NVRM: Xid \(PCI:([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})[^)]*\): (\d+)")
# Logged whenever a process is killed, as the supervisor does after any failure.
_XID_OF_CLEANUP = "45"


def xids(messages: list[str], cards: list[int]) -> list[str]:
    """Hosts are shared, so those of other cards are left out. A card that is lost is in no listing."""
    found = [(message, hit) for message, hit in ((one, _XID.search(one)) for one in messages) if hit]
    if not found:
        return []
    listing = run_program(["nvidia-smi", "--query-gpu=index,pci.bus_id", "--format=csv,noheader"]).stdout
    buses = re.findall(r"^(\d+), \w*(\w{4}:\w\w:\w\w)\.", listing.lower(), re.MULTILINE)
    others = {bus for card, bus in buses if int(card) not in cards}
    return [message for message, hit in found if hit[1] not in others and hit[2] != _XID_OF_CLEANUP]


def _links(run: Run) -> list[RoceLink]:
    adapters = pitfalls.adapters_in(run.env)
    return roce.read_links(adapters) if adapters else []


def _link_down(run: Run) -> Fact | None:
    adapters = pitfalls.adapters_in(run.env)
    if not adapters:
        return None
    active = {port.adapter for port in rdma.ports() if port.active}
    down = [f"{name} is not active." for name in adapters if name not in active]
    return passing(down, "its RDMA adapters are active now.")


def _mtu(run: Run) -> Fact | None:
    """That of the RoCE ports, which need not be the cluster interface's."""
    mtus = " and ".join(sorted({mtu for link in _links(run) for mtu in link.mtus}))
    return Fact(None, f"its RoCE ports have MTU {mtus}.", mtus) if mtus else None


def _rails_unrouted(run: Run) -> Fact | None:
    if run.env.get(pitfalls.CROSS_NIC) == "0":
        return Fact(False, f"{pitfalls.CROSS_NIC} is 0.")
    gap = pitfalls.gap_between_rails(_links(run))
    return Fact(True, f"{gap}.") if gap else None


def _no_cgroups(run: Run) -> Fact | None:
    if not pitfalls.skips_cgroups():
        return Fact(False, "no-cgroups is not set.")
    # Other ways of passing the cards do not depend on it.
    depends = (
        run.container and not run.container.privileged and "=" not in "".join(run.container.requested_ids)
    )
    return Fact(True if depends else None, f"{pitfalls.TOOLKIT_CONFIG} has no-cgroups = true.")


def _systemd_cgroups(run: Run) -> Fact:
    name = json.loads(docker.docker("info", "--format", "{{json .}}")).get("CgroupDriver")
    return Fact(name == "systemd", f"Docker's cgroup driver is {name}.")


def _acs_on(run: Run) -> Fact | None:
    """Only root sees these bits, and the IOMMU may be at fault without them."""
    bridges = checks.bridges_with_acs(run_program(["lspci", "-vvv"]).stdout)
    return Fact(True, f"ACS is on at {', '.join(bridges[:4])}.") if bridges else None


def _fabric_manager_down(run: Run) -> Fact | None:
    if not driver.has_nvswitch():
        return Fact(False, "it has no NVSwitch.")
    if not run_program(["systemctl", "is-active", "nvidia-fabricmanager"]).ok:
        return None if driver.bridged_fabric_is_up() else Fact(True, "nvidia-fabricmanager is not running.")
    states = sorted(nvidia_smi.read_fabric_states() - {"Completed"})
    return passing((f"the fabric is {state}." for state in states), "nvidia-fabricmanager runs now.")


def _driver_half_upgraded(run: Run) -> Fact:
    try:
        nvidia_smi.running_version()
    except nvidia_smi.Mismatch:
        return Fact(True, "nvidia-smi reports that mismatch.")
    return Fact(None, "nvidia-smi works now.")


def _memlock_limited(run: Run) -> Fact | None:
    """A limit does not bind a process with IPC_LOCK."""
    if not run.container:
        return None
    options = json.loads(run.container.text).get("HostConfig") or {}
    limits = {limit["Name"]: limit["Soft"] for limit in options.get("Ulimits") or []}
    may_lock = run.container.privileged or any("IPC_LOCK" in name for name in options.get("CapAdd") or [])
    if not may_lock and "memlock" not in limits:
        return None
    limited = not may_lock and limits["memlock"] >= 0
    faults = [f"the container may lock {limits['memlock']} bytes."] if limited else []
    return lasting(faults, "the container may lock any amount.")


PROBES: dict[str, Probe] = {
    "link-down": _link_down,
    "rdma-mtu": _mtu,
    "rails-unrouted": _rails_unrouted,
    "no-cgroups": _no_cgroups,
    "systemd-cgroups": _systemd_cgroups,
    "acs-on": _acs_on,
    "fabric-manager-down": _fabric_manager_down,
    "driver-half-upgraded": _driver_half_upgraded,
    "memlock-limited": _memlock_limited,
}
