"""What the host's own repositories offer, through apt or dnf. It adds none, and fetches nothing."""

from __future__ import annotations

import re

from .. import versions
from . import apt
from .apt import Package
from .shell import run, which

APT_OPTIONS = ("-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold")


def manager() -> str | None:
    return "apt" if which("apt-get") else "dnf" if which("dnf") else None


def offered(names: list[str]) -> list[Package]:
    """By preferred name, then the newest first."""
    if manager() == "apt":
        found = apt.offered(names)
    else:
        found = parse_dnf_list(
            run(["dnf", "-q", "--cacheonly", "list", "--showduplicates", *names], 120).stdout
        )
    found = [package for package in found if package.name in names]
    found.sort(key=lambda package: versions.order(package.version), reverse=True)
    return sorted(found, key=lambda package: names.index(package.name))


def has_lists() -> bool:
    """A new cloud image has none until they are first fetched."""
    if manager() == "apt":
        return bool(re.search(r" Packages$", run(["apt-cache", "policy"], 120).stdout, re.MULTILINE))
    return bool(parse_dnf_list(run(["dnf", "-q", "--cacheonly", "list", "--available"], 120).stdout))


def parse_dnf_list(text: str) -> list[Package]:
    # dnf wraps a row after a long name.
    return [Package(*row) for row in re.findall(r"^(\S+)\.\w+\s+(\d\S*-\S+)\s+\S+", text, re.MULTILINE)]
