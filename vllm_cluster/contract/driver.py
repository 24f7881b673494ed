"""A host's driver and firmware: what the stack wants, what is left to do, and the record of a change."""

from __future__ import annotations

from dataclasses import field
from typing import Sequence

from .codec import unless_used
from .files import File
from .findings import Finding
from .frozen import frozen
from .router import Rolling
from .target import Target


@frozen
class Package:
    path: str
    sha256: str | None = unless_used(None)


@frozen
class Wanted:
    version: str | None = None
    firmware: str | None = None
    allow: list[str] = field(default_factory=list)
    packages: dict[str, Package] = field(default_factory=dict)
    """By part."""
    siblings: Sequence[str] = unless_used(())
    """The folders of the stack's other groups on this host, which a change stops too."""


@frozen
class Host(Target):
    cluster: str
    platform: str
    driver: Wanted
    waived: list[str]


@frozen
class Request(Host):
    rolling: Rolling | None = unless_used(None)


@frozen
class Pending:
    parts: list[str]
    """Those that will change, in their order."""
    uploads: list[str]
    """The parts whose packages must come from the operator's machine."""
    findings: list[Finding]
    unfinished: bool
    """An earlier run began a change."""


@frozen
class Record:
    """It exists while a change is under way, so that a run that was cut off can finish."""

    started: bool = unless_used(False)
    installing: str | None = unless_used(None)
    """The part whose installer runs, failed or was cut off."""
    installer_boot: str | None = unless_used(None)
    installed_in_boot: str | None = unless_used(None)
    stopped: list[str] = field(default_factory=list)
    """The ids of containers to start again."""


RECORD = File("driver.json", Record)
INSTALLER_STATUS = File("driver-installer.status", int)
UNCHECKED = File("driver-unchecked", bool)
"""The driver changed after the checks last ran."""
INSTALLER_LOG = "driver-installer.log"
LOCK = "driver"
