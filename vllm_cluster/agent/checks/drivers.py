"""Causes that explain all else about a host's cards: the wrong platform, and no driver."""

from __future__ import annotations

import glob
from dataclasses import replace

from ...contract.checks import Facts
from ...contract.driver import Host, Pending
from ...contract.findings import Finding
from .. import accelerators
from ..driver import obstacles
from ..driver.vendor import State
from ..host.shell import which

VERSION = "driver-version"
_CONSENTS = ["install", "reboot"]


def check_platform(platform: str) -> list[Finding]:
    own = accelerators.get(platform)
    if not own.has_cards or which(own.tool) or own.cards_on_bus():
        return []
    found = accelerators.recognise()
    other = accelerators.get(found)
    if not other.has_cards:
        return []
    return [
        Finding(
            "platform",
            f"the stack says `platform: {platform}`, but this host has {found} {other.noun}s. "
            f"Set platform to {found}, with an image for it in container.image, or name other hosts.",
            keys=["container.image"],
        )
    ]


def is_missing(host: Host, state: State) -> bool:
    if any(state.driver) or state.mismatch or VERSION in host.waived:
        return False
    accelerator = accelerators.get(host.platform)
    has_traces = which(accelerator.tool) or glob.glob(accelerator.driver().device_files)
    return bool(host.driver.version) or not has_traces


def offer_install(host: Host, state: State, operator_boot: str | None, facts: Facts) -> Finding:
    """For a host without a driver. It names what an install lacks too, which consent would reveal."""
    accelerator, version = accelerators.get(host.platform), host.driver.version
    driver = accelerator.driver()
    untouchable = driver.why_untouchable()
    if untouchable:
        return Finding(VERSION, f"no driver is installed. {untouchable}")
    if version:
        allowed = replace(host, driver=replace(host.driver, allow=_CONSENTS))
        pending = obstacles.review(allowed, state, operator_boot)
        lacks, facts.uploads = pending.findings, pending.uploads
    else:
        lacks = list(obstacles.prerequisites(driver))
    words = " and ".join(f"`{word}`" for word in _CONSENTS if word not in host.driver.allow)
    how = f"{version}: add" if version else f"one: set {driver.keys}, and add"
    parts = [
        f"no driver is installed. `up` can install {how} {words} to driver.allow. Or install it by hand."
    ]
    if which("lspci") and not accelerator.cards_on_bus():
        parts.append(f"Its PCI bus shows no {accelerator.noun} either, so check platform first.")
    parts += [f"Also, {found.message}" for found in lacks if found.check not in host.waived]
    return Finding(VERSION, " ".join(parts))


def announce_install(host: Host, state: State, pending: Pending) -> list[Finding]:
    """So that a driver which `up` has yet to install does not pass for the right one."""
    if "driver" not in pending.parts:
        return []
    has = f"driver {state.driver.installed}" if state.driver.installed else "no driver"
    then = ", and reboots the host" if "reboot" in pending.parts else ""
    wanted = host.driver.version
    return [Finding(VERSION, f"{has} is installed. `up` installs driver {wanted}{then}.", "warning")]
