"""What the procedure asks of a vendor's driver, and the words in which that answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Iterable, NamedTuple, Sequence

from ...contract.driver import Host
from ...contract.findings import Finding
from .. import versions


class Versions(NamedTuple):
    installed: str | None = None
    running: str | None = None


class Change(NamedTuple):
    part: str
    """driver, firmware, reboot, or one of the vendor's own."""
    reason: str
    check: str
    """The id under which it is reported without consent."""
    otherwise: str = "Install it by hand"
    """What a user can do in place of consenting."""
    consents: tuple[str, ...] = ("install",)


class State(NamedTuple):
    driver: Versions = Versions()
    firmware: Versions = Versions()
    awaits_reboot: bool = False
    """Something was installed since the last boot."""
    mismatch: str | None = None
    """The reason to reboot, if the libraries differ from the loaded kernel module."""
    interrupted: str | None = None
    """The part whose installer failed or was cut off."""
    lacks: tuple[Change, ...] = ()
    """The vendor's own parts that are missing or do not match the driver."""
    wrong_build: Change | None = None
    """Whatever its version, the installed driver cannot run these cards."""


class Driver(ABC):
    device_files: str
    """A pattern."""
    keys = "driver.version"
    """Those of the stack that say what to install."""
    daemons: Sequence[str] = ()
    """Processes that keep idle cards open. The kernel cuts a name at 15 characters."""
    companions: Sequence[str] = ()
    """Parts that a new driver brings along, and that need no reboot when they come alone."""
    stops_containers = False
    """The installer refuses while the cluster's containers run."""

    @abstractmethod
    def read(self, firmware: str | None = None, first_card: int | None = None) -> State:
        """Any card that does not run `firmware` stands for all. With `first_card`, only that one is asked."""

    @abstractmethod
    def installer(self) -> str:
        """The program that sudoers must allow."""

    @abstractmethod
    def verify_package(self, host: Host, part: str, found: State) -> None:
        """Refuses if the part cannot be had."""

    @abstractmethod
    def command(self, host: Host, part: str, found: State, trial: bool = False) -> list[str]:
        """A `trial` installs nothing."""

    def succeeded(self, status: int | None, output: str) -> bool:
        return status == 0

    def is_wanted(self, version: str | None, wanted: str) -> bool:
        return versions.same(version, wanted)

    def why_untouchable(self) -> str | None:
        """On a host where nothing may be installed."""
        return None

    def missing_prerequisites(self) -> Iterable[str]:
        return ()

    def obstacles(self, parts: Sequence[str]) -> Iterable[Finding]:
        return ()

    def in_installers_way(self, host: Host, parts: Sequence[str]) -> Iterable[str]:
        """Those for whom the installer refuses, although they hold no card."""
        return ()

    def start_services(self, found: State) -> None:  # noqa: B027
        """After a change."""
