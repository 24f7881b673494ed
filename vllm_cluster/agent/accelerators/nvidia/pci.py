"""What NVIDIA hardware is on the PCI bus, which shows with or without a driver."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ...host.text import text_of

SYSFS = Path("/sys/bus/pci/devices")
_NVIDIA, _MELLANOX = "0x10de", "0x15b3"
_DISPLAY, _BRIDGE, _INFINIBAND = "0x03", "0x0680", "0x0207"
# Device ids rise with each generation.
_FIRST_TURING, _FIRST_BLACKWELL = 0x1E00, 0x2900
_GRACE_HOPPER = (0x2342, 0x2348)


def gpus() -> list[Path]:
    return _functions(_NVIDIA, _DISPLAY)


def required_modules() -> str | None:
    """`open` or `closed`, if the GPUs run on only one kind of NVIDIA's kernel modules."""
    ids = [int(text_of(gpu / "device"), 16) for gpu in gpus()]
    if any(one >= _FIRST_BLACKWELL or one in _GRACE_HOPPER for one in ids):
        return "open"
    return "closed" if any(one < _FIRST_TURING for one in ids) else None


def has_switches() -> bool:
    """Up to Hopper, NVSwitches are PCI devices themselves."""
    return bool(_functions(_NVIDIA, _BRIDGE))


def switch_bridge() -> list[str]:
    """The addresses of the InfiniBand functions through which a B200 or B300 manages its NVSwitches."""
    # A VPD is slow to read, and older boards have no bridge.
    if required_modules() != "open":
        return []
    chips: dict[str, list[Path]] = {}
    for function in _functions(_MELLANOX, _INFINIBAND):
        if not (function / "physfn").exists():
            chips.setdefault(function.name.rpartition(".")[0], []).append(function)
    return [function.name for chip in chips.values() if _is_bridge(chip) for function in chip]


def _is_bridge(chip: list[Path]) -> bool:
    """Not all of its functions have the mark."""
    with contextlib.suppress(OSError):
        return any(b"SMDL=SW_MNG" in (function / "vpd").read_bytes() for function in chip)
    # Only root may read the VPD. The bridge has four functions, and a network card one or two.
    return len(chip) == 4


def _functions(vendor: str, kind: str) -> list[Path]:
    return [
        function
        for function in sorted(SYSFS.glob("*"))
        if text_of(function / "vendor") == vendor and text_of(function / "class").startswith(kind)
    ]
