"""What sysfs says of a NIC or an RDMA adapter."""

from __future__ import annotations

import re
from pathlib import Path

from ..host.text import text_of


def total(folder: str | Path, names: list[str]) -> int:
    return sum(int(text) for text in (text_of(Path(folder, name)) for name in names) if text.isdigit())


def pcie_rates(device: str | Path) -> tuple[float | None, float | None]:
    """In Gbit/s: now, and at most."""
    return _pcie_rate(Path(device), "current"), _pcie_rate(Path(device), "max")


def _pcie_rate(device: Path, kind: str) -> float | None:
    speed = re.match(r"[\d.]+", text_of(device / f"{kind}_link_speed"))
    lanes = text_of(device / f"{kind}_link_width")
    # A virtual function has no lanes, or 255 of them.
    return float(speed[0]) * int(lanes) if speed and lanes.isdigit() and 0 < int(lanes) <= 32 else None
