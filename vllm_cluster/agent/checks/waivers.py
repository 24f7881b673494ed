"""The entries of checks.waive, each `ID` or `HOST:ID`."""

from __future__ import annotations

from typing import Iterable


def parse(waiver: str) -> tuple[str, str]:
    """The host, which is empty for all hosts, and the check's id."""
    host, _, check = waiver.rpartition(":")
    return host, check


def ids_on(host: str, waive: Iterable[str]) -> list[str]:
    return sorted({check for named, check in map(parse, waive) if named in ("", host)})
