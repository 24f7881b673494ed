"""Runs every check that one host can do alone."""

from __future__ import annotations

from ...contract.checks import Facts, Host
from ...contract.findings import Finding
from .. import accelerators
from ..accelerators.base import Accelerator
from ..driver import change, obstacles
from ..host.folder import Folder
from ..host.holders import Holders
from ..host.shell import which
from ..report import Refusal
from . import cards, daemon, drivers, files, manual, network, ports
from .catalog import CARDS, DRIVER
from .inspection import Inspection


def inspect(folder: Folder, host: Host, cluster_addresses: list[str], operator_boot: str | None) -> Facts:
    mistaken = [] if "platform" in host.waived else drivers.check_platform(host.platform)
    # What the wrong platform asks of a host is no fault of the host.
    accelerator = Accelerator() if mistaken else accelerators.get(host.platform)
    holders = Holders(host.cluster, host.take_over)
    seen = Inspection(findings=list(mistaken), runs=bool(holders.own))
    _inspect_docker(seen, folder, host, accelerator)
    seen.add("state-dir", files.check_state_dir(folder))
    seen.add("mounts", files.check_mounts(host.mounts, keys=host.mount_keys))
    seen.add("writable-mounts", files.check_writable_mounts(folder, host))
    seen.add("shared-memory", files.check_shared_memory(host.shm_mib, holders))
    seen.add("ports-free", ports.check(folder, host, holders, seen))
    seen.add("manual-container", manual.check(host, accelerator, holders))
    seen.add("cluster-address", network.check_address(host, seen))
    seen.add("proxy", network.check_proxies(cluster_addresses))
    if mistaken:
        own = accelerators.get(host.platform)
        seen.skipped += [*CARDS, *DRIVER, *own.check_ids, *own.fabric_check_ids]
    elif accelerator.has_cards:
        _inspect_driver_and_cards(seen, host, accelerator, holders, operator_boot)
    return seen


def _inspect_docker(seen: Inspection, folder: Folder, host: Host, accelerator: Accelerator) -> None:
    seen.add("docker", daemon.check(folder, host, accelerator))
    fault = next((found for found in seen.findings if found.check == "docker"), None)
    if fault:
        seen.skipped += daemon.NEED_DOCKER
    # A warning says that `up` will enable it.
    if fault and (fault.level == "warning" or not which("docker")):
        seen.skipped.append("docker-enabled")
    else:
        seen.add("docker-enabled", daemon.check_enabled())


def _inspect_driver_and_cards(
    seen: Inspection, host: Host, accelerator: Accelerator, holders: Holders, operator_boot: str | None
) -> None:
    state = change.read_state(host)
    if drivers.is_missing(host, state) and (
        "install" not in host.driver.allow or accelerator.driver().why_untouchable()
    ):
        seen.findings.append(drivers.offer_install(host, state, operator_boot, seen))
        seen.needs_consent = True
        seen.skipped += DRIVER
        _inspect_without_driver(seen, host, accelerator)
        return
    pending = obstacles.review(host, state, operator_boot)
    seen.findings += [*drivers.announce_install(host, state, pending), *pending.findings]
    seen.uploads = pending.uploads
    seen.driver = host.driver.version if "driver" in pending.parts else state.driver.installed
    refused = any(found.check not in host.waived for found in pending.findings)
    # The driver's own change or finding already says why the cards cannot answer.
    explained = pending.parts or (refused and (state.mismatch or not state.driver.installed))
    if state.driver.running is None and explained:
        _inspect_without_driver(seen, host, accelerator)
        return
    seen.add("mounts", files.check_mounts(host.driver_mounts, of_driver=True))
    seen.add("device-files", files.check_device_files(host.device_files))
    try:
        visible = accelerator.read().devices
    except Refusal as refusal:
        seen.findings.append(Finding("cards", str(refusal)))
        seen.skipped += [*CARDS[1:-1], *accelerator.card_network_check_ids]
        return
    seen.add("cards", cards.check(accelerator, host.cards, visible, holders))
    accelerator.inspect(seen, host, visible, holders, None if pending.parts else state)


def _inspect_without_driver(seen: Inspection, host: Host, accelerator: Accelerator) -> None:
    seen.skipped += [*CARDS, *accelerator.check_ids, *accelerator.card_network_check_ids]
    accelerator.inspect_without_driver(seen, host)
