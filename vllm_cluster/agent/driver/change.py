"""Changes a host's driver, one call for each stage. Each reads the host afresh, so any can be repeated."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from typing import Sequence

from ...contract.driver import INSTALLER_LOG, INSTALLER_STATUS, LOCK, RECORD, UNCHECKED, Host, Pending
from ...contract.status import PAUSE
from .. import accelerators
from ..host.folder import Folder
from ..host.shell import as_root, run
from ..metrics import scrapes
from ..report import Refusal, progress
from ..service import control
from . import installers, obstacles, own_containers, packages, record, users
from .decide import needed
from .vendor import Change, Driver, State


def read_state(host: Host) -> State:
    return record.applied(Folder(host.folder).load(RECORD), _driver(host).read(host.driver.firmware))


def pending(folder: Folder, host: Host, operator_boot: str | None) -> Pending:
    """Waits for an installer of an earlier run, then says what is left to do."""
    with folder.lock(LOCK):
        _note_success(folder, _driver(host))
        return obstacles.review(host, read_state(host), operator_boot)


def review(host: Host) -> Pending:
    """As `pending`, but it neither waits nor writes."""
    return obstacles.review(host, read_state(host), None)


def rehearse(folder: Folder, host: Host, parts: list[str]) -> None:
    driver, found = _driver(host), read_state(host)
    for part in parts:
        if part != "reboot" and not (part in driver.companions and "driver" in parts):
            installers.rehearse(part, driver.command(host, part, found, trial=True))
    record.save(folder, replace(record.read(folder), started=True))


def hold_engines(folder: Folder, host: Host) -> None:
    """Of every group of the stack on this host. Each one's own steps check the host again, and start it."""
    control.hold(folder, "driver")
    for sibling in map(Folder, host.driver.siblings):
        if sibling.path.is_dir() and control.hold_of(sibling) != PAUSE:
            sibling.save(UNCHECKED, True)
            control.hold(sibling, "driver")
    # The containers may stop at once, and the host reboots. Unannounced, that would raise alerts.
    for held in (
        one for one in (folder, *map(Folder, host.driver.siblings)) if "driver" in control.holds(one)
    ):
        scrapes.await_told(held, "driver")


def install(folder: Folder, host: Host, parts: list[str]) -> None:
    """Installs those of `parts` that are still needed, in their order."""
    with folder.lock(LOCK) as lock:
        for part in parts:
            found = read_state(host)
            change = next((change for change in _needed(host, found) if change.part == part), None)
            if change and part != "reboot":
                _install(folder, host, change, found, lock)


def awaits_reboot(host: Host) -> bool:
    return read_state(host).awaits_reboot


def refuse_strangers(host: Host, parts: Sequence[str] = ()) -> None:
    """Asked again before each act, since a job can start at any moment."""
    strangers = [] if "driver-in-use" in host.waived else users.strangers(host)
    if "driver-containers" not in host.waived:
        strangers += _driver(host).in_installers_way(host, parts)
    if strangers:
        raise Refusal(" ".join(strangers))


def reboot() -> None:
    os.sync()
    result = run(as_root(["systemctl", "reboot"]))
    # A negative status is the shutdown ending the command itself.
    if result.status > 0:
        raise Refusal(
            f"`systemctl reboot` failed: {result.text} Reboot the host, then run `pulumi up` again."
        )


def is_up(host: Host) -> bool:
    """After a boot, the cards and Docker come up later than sshd."""
    return read_state(host).driver.running is not None and run(["docker", "version"]).ok


def finish(folder: Folder, host: Host) -> str:
    """Verifies the change, and returns what the host now runs."""
    found = read_state(host)
    _driver(host).start_services(found)
    own_containers.start(folder)
    folder.remove(RECORD.name)
    packages.discard_uploads(folder)
    left = [change.reason for change in _needed(host, found) if change.check not in host.waived]
    if found.driver.running is None:
        left = ["the cards do not answer"]
    if left:
        raise Refusal(
            f"after the driver change, {left[0]}. See {folder.private}/{INSTALLER_LOG} and `dmesg` "
            "on the host. New firmware can need a power cycle; then run `pulumi up` again."
        )
    firmware = f", firmware {found.firmware.running}" if found.firmware.running else ""
    return f"driver {found.driver.running}{firmware}"


def _driver(host: Host) -> Driver:
    return accelerators.get(host.platform).driver()


def _needed(host: Host, found: State) -> list[Change]:
    version, firmware = host.driver.version, host.driver.firmware
    return needed(_driver(host), found, version, firmware, lambda one: one.check not in host.waived)


def _install(folder: Folder, host: Host, change: Change, found: State, lock: int) -> None:
    # A bare host's firmware shows only once it has a driver, and may turn out to be newer.
    refusal = obstacles.lacking_consent(host, change)
    if refusal:
        raise Refusal(refusal)
    refuse_strangers(host, [change.part])
    driver = _driver(host)
    argv = driver.command(host, change.part, found)
    if driver.stops_containers:
        own_containers.stop(folder, host.driver.siblings)
    progress(f"installing the {change.part}: {change.reason}")
    folder.remove(INSTALLER_STATUS.name)
    record.save(folder, replace(record.read(folder), installing=change.part, installer_boot=record.boot_id()))
    installers.run_detached(folder, argv, lock)
    if not _note_success(folder, driver):
        raise Refusal(
            f"the {change.part} installer failed: {installers.decisive_lines(_output(folder))}. "
            f"Its output is in {folder.private}/{INSTALLER_LOG}. Mend that, then run `pulumi up` again."
        )


def _note_success(folder: Folder, driver: Driver) -> bool:
    """That of the last installer, which may have ended with nobody watching."""
    under_way = record.read(folder)
    if not under_way.installing or not driver.succeeded(folder.load(INSTALLER_STATUS), _output(folder)):
        return False
    if under_way.installing not in driver.companions:
        under_way = replace(under_way, installed_in_boot=under_way.installer_boot)
    record.save(folder, replace(under_way, installing=None))
    return True


def _output(folder: Folder) -> str:
    with contextlib.suppress(OSError), folder.open(INSTALLER_LOG) as log:
        return log.read().decode(errors="replace")
    return ""
