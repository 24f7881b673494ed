"""Runs every check that one host can do alone."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from ..driver import obstacles, state
from ..hardware import devices
from ..hardware.holders import Holders
from ..report import Refusal, finding
from . import ascend, cards, daemon, files, network, nvidia, ports
from .catalog import ASCEND_FABRIC, CARDS


class Inspection:
    """Collects findings, and the facts that are compared between hosts."""

    def __init__(self) -> None:
        self.findings: list[dict[str, Any]] = []
        self.facts: dict[str, Any] = {"skipped": []}

    def add(self, check: str, function: Callable[..., Iterable[dict[str, Any]]], *arguments: Any) -> None:
        """A check that cannot finish is a finding under `check`, and the others still run."""
        try:
            for found in function(*arguments):
                self.findings.append(found)
        except Refusal as refusal:
            self.findings.append(finding(check, str(refusal)))
        except OSError as error:
            self.findings.append(finding(check, f"it could not be checked: {error}. Mend that on the host."))


def inspect(host: dict[str, Any]) -> dict[str, Any]:
    seen = Inspection()
    holders = Holders(host["cluster"], host["takeOver"])
    seen.add("docker", daemon.check, host)
    seen.add("docker-enabled", daemon.check_enabled)
    seen.add("state-dir", files.check_state_dir, host)
    seen.add("mounts", files.check_mounts, host["mounts"])
    seen.add("shared-memory", files.check_shared_memory, host, holders)
    seen.add("ports-free", ports.check, host, holders, seen.facts)
    seen.add("manual-container", daemon.check_manual_containers, host, holders)
    seen.add("cluster-address", network.check_address, host, seen.facts)
    seen.add("proxy", network.check_proxies, host)
    if host["platform"] != "cpu":
        _inspect_accelerators(seen, host, holders)
    return {"findings": seen.findings, **seen.facts}


def _inspect_accelerators(seen: Inspection, host: dict[str, Any], holders: Holders) -> None:
    platform, wanted = host["platform"], host["driver"]
    found = state.read(platform, host["folder"], wanted["firmware"])
    planned, findings = obstacles.review(host, found)
    seen.findings += findings
    parts = [change.part for change in planned]
    seen.facts["uploads"] = obstacles.uploads(host, planned)
    seen.facts["driver"] = wanted["version"] if "driver" in parts else found.driver.installed
    explained = parts or any(refused["check"] not in host["waived"] for refused in findings)
    if found.driver.running is None and explained and (parts or found.mismatch or not found.driver.installed):
        seen.facts["skipped"] += [*CARDS, *ASCEND_FABRIC]
        return
    seen.add("mounts", files.check_mounts, host["driverMounts"], True)
    seen.add("device-files", files.check_device_files, host["deviceFiles"])
    try:
        visible = devices.read(platform)["devices"]
    except Refusal as refusal:
        seen.findings.append(finding("cards", str(refusal)))
        seen.facts["skipped"] += [*CARDS[1:-1], *ASCEND_FABRIC]
        return
    seen.add("cards", cards.check, host, visible, holders)
    present = [device["id"] for device in visible if device["id"] in host["cards"]]
    if platform == "ascend" and host["spansHosts"]:
        seen.add("npu-link", ascend.check_ports, present, seen.facts)
    if platform == "nvidia":
        if not parts:
            seen.add("fabric-manager", nvidia.check_fabric_manager, found)
        seen.add("pcie-acs", nvidia.check_acs, host)
        seen.add("page-cache", nvidia.check_page_cache, host, visible, holders)
        seen.add("rdma", nvidia.check_rdma, host, seen.facts)
