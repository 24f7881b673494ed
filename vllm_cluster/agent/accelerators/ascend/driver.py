"""Ascend's driver and firmware, from Huawei's `.run` files."""

from __future__ import annotations

import contextlib
import grp
import pwd
import re
from typing import Iterator, Sequence

from ....contract.driver import Host
from ... import versions
from ...driver import packages, users
from ...driver.vendor import Driver, State, Versions
from ...host.folder import Folder
from ...host.holders import Holders
from ...host.shell import as_root, which
from ...host.text import settings_in, text_of
from ...report import Refusal
from . import npu_smi

_USER = "HwHiAiUser"
_EARLIER_INSTALL = "/etc/ascend_install.info"
_BUILD_TOOLS = {"gcc": "gcc", "make": "make", "dkms": "dkms", "lspci": "pciutils", "ifconfig": "net-tools"}
_REBOOT_NEEDED = 2
# It says "finished" when the old kernel modules stay loaded. An upgrade may first report an uninstall.
_DONE = re.compile(r"\b(installed|upgraded) (successfully|finished)")
_MANAGER = "/dev/davinci_manager"
# These have it open for a moment.
_QUERIES = ("npu-smi", "hccn_tool")


class AscendDriver(Driver):
    device_files = "/dev/davinci*"
    keys = "driver.version and driver.packages"
    daemons = ("npu-exporter",)
    stops_containers = True

    def read(self, firmware: str | None = None, first_card: int | None = None) -> State:
        boards = _boards(first_card)
        odd = [board for board in boards if firmware and not versions.same(board.firmware, firmware)]
        driver, flashed = (odd or boards)[0] if boards else (None, None)
        # version.info may be closed to the login user, which must not pass for a bare host.
        return State(
            Versions(_installed("driver") or driver, driver), Versions(_installed("firmware"), flashed)
        )

    def installer(self) -> str:
        return "bash"

    def verify_package(self, host: Host, part: str, found: State) -> None:
        package = host.driver.packages.get(part)
        version = host.driver.version if part == "driver" else host.driver.firmware
        if not package or not version:
            raise Refusal(
                f"{part} {version} must be installed. Name its .run file in driver.packages.{part}."
            )
        verify_name(part, package.path, version)
        if packages.is_on_host(package):
            packages.verify(part, package, package.path)

    def command(self, host: Host, part: str, found: State, trial: bool = False) -> list[str]:
        file = packages.locate(Folder(host.folder), part, host.driver.packages[part])
        if trial:
            return as_root(["bash", file, "--check"])
        # Without --quiet the installer asks a question, and repeats it for ever at the end of input.
        argv = ["bash", file, "--nox11", "--quiet"]
        if _installed(part) and found.interrupted != part:
            return as_root([*argv, "--upgrade"])
        return as_root([*argv, "--full", *(_driver_options() if part == "driver" else [])])

    def succeeded(self, status: int | None, output: str) -> bool:
        # The shell also exits 2 on a broken script, and the installer 0 when it declines.
        return status in (0, _REBOOT_NEEDED) and bool(_DONE.search(output))

    def missing_prerequisites(self) -> Iterator[str]:
        lacking = [package for program, package in _BUILD_TOOLS.items() if not which(program)]
        if lacking:
            yield f"{', '.join(lacking)} (install them from the host's packages)"
        earlier = settings_in(text_of(_EARLIER_INSTALL))
        user, group = earlier.get("UserName", _USER), earlier.get("UserGroup", _USER)
        try:
            pwd.getpwnam(user)
            grp.getgrnam(group)
        except KeyError:
            yield f"the user {user} (run `groupadd -f {group} && useradd -m -g {group} {user}`)"

    def in_installers_way(self, host: Host, parts: Sequence[str]) -> Iterator[str]:
        if not {"driver", "firmware"} & set(parts):
            return
        holders = Holders(host.cluster, siblings=host.driver.siblings)
        refuses = "Ascend's installer refuses while"
        # It searches all that `docker inspect` prints, so a mount or a variable counts as a device does.
        named = [one for one in holders.running if one not in holders.own and _MANAGER in one.text]
        for container in named:
            yield (
                f"{refuses} the container {container.name} runs with {_MANAGER}, even idle. "
                f"Run `docker stop {container.name}`, and start it again after the change."
            )
        processes = [
            str(holders.stranger(pid))
            for pid in sorted(users.opened(_MANAGER)[0])
            if text_of(f"/proc/{pid}/comm") not in ("", *_QUERIES)
            and holders.container_of(pid) not in holders.own + named
        ]
        if processes:
            yield f"{refuses} {_MANAGER} is open in {'; '.join(processes)}. Stop that until after the change."


def verify_name(part: str, path: str, version: str) -> None:
    """Huawei's file names tell what they hold, which catches a mix-up before it is flashed."""
    named = re.search(r"-npu-(driver|firmware)_(\d[\w.]*?)(?:_linux-[\w-]+)?\.run$", path)
    if not named:
        return
    kind, holds = named.groups()
    advice = f"Correct driver.packages.{part}."
    if kind != part or not versions.same(holds, version):
        raise Refusal(f"{path} holds {kind} {holds}, and the stack wants {part} {version}. {advice}")


def parse_version_info(text: str) -> str | None:
    return settings_in(text).get("Version")


def _installed(part: str) -> str | None:
    return parse_version_info(text_of(f"/usr/local/Ascend/{part}/version.info"))


def _boards(first_card: int | None) -> list[npu_smi.Board]:
    """Empty when npu-smi does not answer, which the check of the cards reports with its words."""
    if first_card is not None:
        with contextlib.suppress(Refusal):
            return [npu_smi.board(first_card)]
    with contextlib.suppress(Refusal):
        numbers = sorted({card.board for card in npu_smi.read().devices if card.board is not None})
        return [npu_smi.board(number) for number in numbers]
    return []


def _driver_options() -> list[str]:
    """The installer refuses any user but that of an earlier install."""
    earlier = settings_in(text_of(_EARLIER_INSTALL))
    names = {"--install-username": earlier.get("UserName"), "--install-usergroup": earlier.get("UserGroup")}
    return ["--install-for-all", *(f"{option}={name}" for option, name in names.items() if name)]
