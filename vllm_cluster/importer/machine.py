"""What a runbook says of the hosts themselves: the driver, the firmware and the cards' TLS switch."""

import re
from collections.abc import Iterable

from ..spec.values import Document
from .found import Found
from .hardware import Hardware
from .notes import Notes

_VERSION = r"\d+\.\d+(?:\.(?:\d+|[rR][cC]\d+|[bB]\d+))*"
_PACKAGE = re.compile(
    rf"(/[\w./-]*/)?(Ascend-hdk-[\w-]+?-npu-(driver|firmware)_({_VERSION})[\w-]*\.run)", re.ASCII
)
_DRIVER_VERSIONS = {
    "ascend": re.compile(rf"(?i)\bHDK[+ ]+({_VERSION})"),
    "nvidia": re.compile(
        r"NVIDIA-Linux-\w+-(\d{3}[\d.]*\d)\.run"
        r"|\binstall .*?\b(?:nvidia-driver|nvidia-open|cuda-drivers)[-:](\d{3})\b"
    ),
}
_AT_LEAST = re.compile(r"(?i)>=|≥|or (later|newer|above|higher)|at least|and (later|above)|以上|不低于")
_TLS = re.compile(r"hccn_tool\b[^\n;|]*-tls +-s +enable +([01])\b")


def driver_for(platform: str | None, hardware: Hardware, found: Found, notes: Notes) -> Document:
    lines = _lines(hardware, found)
    packages = [match for line in lines for match in _PACKAGE.finditer(line)] if platform == "ascend" else []
    driver: Document = {}
    for key, part in {"version": "driver", "firmware": "firmware"}.items():
        own = [match for match in packages if match[3] == part]
        versions = [match[4] for match in own]
        if not own and part == "driver" and (pattern := _DRIVER_VERSIONS.get(platform or "")):
            exact = (line for line in lines if not _AT_LEAST.search(line))
            versions = [next(filter(None, one.groups())) for line in exact for one in pattern.finditer(line)]
        if version := _sole(versions, f"driver.{key}", notes):
            driver[key] = version
            if name := _sole((match[2] for match in own), f"driver.packages.{part}", notes):
                folders = [match[1] for match in own if match[1] and not _is_relative(match)]
                driver.setdefault("packages", {})[part] = "".join(folders[:1]) + name
    if driver:
        wanted = " and ".join(f"{key} {driver[key]}" for key in ("version", "firmware") if key in driver)
        consent = "To let `pulumi up` install it, write driver.allow: [install, reboot]"
        notes.add("check", f"every host must run the page's driver: {wanted}. {consent}")
    if any(not path.startswith("/") for path in driver.get("packages", {}).values()):
        notes.add(
            "check",
            "put the driver's packages in the project's folder, or write their paths in driver.packages",
        )
    return {key: driver[key] for key in ("version", "firmware", "packages") if key in driver}


def fabric_for(platform: str | None, hardware: Hardware, found: Found, notes: Notes) -> Document:
    told = [match[1] for line in _lines(hardware, found) for match in _TLS.finditer(line)]
    switch = _sole(told, "fabric.tls", notes) if platform == "ascend" else None
    return {"tls": switch == "1"} if switch else {}


def _is_relative(match: re.Match[str]) -> bool:
    """Also the path of a URL."""
    return bool(re.search(r"[\w.:~}]$", match.string[: match.start()], re.ASCII))


def _lines(hardware: Hardware, found: Found) -> list[str]:
    blocks = (block for block in found.blocks if block.hardware.fits(hardware))
    lines = (line[:2000] for block in blocks for line in block.lines)
    return [line for line in lines if not line.lstrip().startswith("#")]


def _sole(values: Iterable[str], key: str, notes: Notes) -> str | None:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        notes.add(
            "check",
            f"the page gives {' and '.join(distinct[:5])} for {key}, so it is not set. Set the right one",
        )
    return distinct[0] if len(distinct) == 1 else None
