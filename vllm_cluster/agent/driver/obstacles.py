"""All that stands in the way of a driver change, found before anything is touched."""

from __future__ import annotations

import os
from typing import Iterator

from ...contract.driver import RECORD, Host, Pending
from ...contract.findings import Finding
from .. import accelerators
from ..host.folder import Folder
from ..host.shell import as_root
from ..report import Refusal
from . import packages, record, users
from .decide import needed
from .vendor import Change, Driver, State


def review(host: Host, found: State, operator_boot: str | None) -> Pending:
    """The changes that will be made, and the findings against those that are needed."""
    driver, wanted = accelerators.get(host.platform).driver(), host.driver
    changes = needed(
        driver, found, wanted.version, wanted.firmware, lambda one: not lacking_consent(host, one)
    )
    refusals = {change: lacking_consent(host, change) for change in changes}
    findings = [Finding(change.check, refusal) for change, refusal in refusals.items() if refusal]
    parts = [change.part for change in changes if not refusals[change]]
    if parts:
        findings += _obstacles(host, driver, found, parts, operator_boot)
    named = wanted.packages
    uploads = [part for part in parts if part in named and not packages.is_on_host(named[part])]
    return Pending(parts, uploads, findings, unfinished=bool(Folder(host.folder).load(RECORD)))


def lacking_consent(host: Host, change: Change) -> str | None:
    untouchable = accelerators.get(host.platform).driver().why_untouchable()
    if untouchable and change.part != "reboot":
        return f"{change.reason}. {untouchable}"
    missing = [word for word in change.consents if word not in host.driver.allow]
    if not missing:
        return None
    consent = f"add {' and '.join(f'`{word}`' for word in missing)} to driver.allow"
    if not host.driver.version:
        consent = f"set driver.version and {consent}"
    if change.part in ("driver", "firmware"):
        consent += " (and `reboot`, which it takes)"
    return f"{change.reason}. {change.otherwise}, or {consent}."


def _obstacles(
    host: Host, driver: Driver, found: State, parts: list[str], operator_boot: str | None
) -> Iterator[Finding]:
    for message in users.strangers(host):
        yield Finding("driver-in-use", message)
    # A container shares its machine's boot id, so this also finds a Pulumi that runs in one.
    if "reboot" in parts and operator_boot == record.boot_id():
        yield Finding(
            "own-machine",
            "it needs a reboot, and Pulumi runs on this very machine. Run `pulumi up` from another, or "
            "reboot by hand: take `reboot` out of driver.allow, and waive `driver-reboot`.",
        )
    installs = [part for part in parts if part != "reboot"]
    for program in [driver.installer(), "systemctl"] if installs else ["systemctl"]:
        try:
            as_root([program])
        except Refusal as refusal:
            yield Finding("root", str(refusal))
    if "driver" in parts:
        yield from prerequisites(driver)
    yield from driver.obstacles(parts)
    for part in installs:
        try:
            driver.verify_package(host, part, found)
        except Refusal as refusal:
            yield Finding("driver-package", str(refusal))
    for message in driver.in_installers_way(host, parts):
        yield Finding("driver-containers", message)


def prerequisites(driver: Driver) -> Iterator[Finding]:
    missing = [*_missing_headers(), *driver.missing_prerequisites()]
    if missing:
        yield Finding("driver-prerequisites", f"installing the driver needs {'; '.join(missing)}.")


def _missing_headers() -> Iterator[str]:
    kernel = os.uname().release
    if not os.path.exists(f"/lib/modules/{kernel}/build"):
        yield f"the running kernel's headers (install linux-headers-{kernel} or kernel-devel-{kernel})"
