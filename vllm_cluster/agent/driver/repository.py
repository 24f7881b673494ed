"""NVIDIA's packages in the repositories that the host already has. It adds none."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..hardware import versions
from ..report import Refusal
from ..shell import run, which

TOOLKIT = "nvidia-container-toolkit"
# In order of preference, after a flavour that is installed already. {} is the branch.
_DRIVERS = {
    "apt": ("nvidia-driver-{}-server", "nvidia-driver-{}", "nvidia-driver-{}-open", "cuda-drivers-{}"),
    "dnf": ("cuda-drivers", "nvidia-open"),
}
_FABRIC_MANAGERS = ("nvidia-fabricmanager-{}", "nvidia-fabricmanager", "nvidia-fabric-manager")
_DRIVER_NAME = re.compile(r"(nvidia-driver|cuda-drivers|nvidia-open)(-\d+)?(-server)?(-open)?")


class Package(NamedTuple):
    name: str
    release: str
    """As the package manager writes it, such as 3:580.65.06-1.el9."""

    @property
    def version(self) -> str:
        return self.release.split(":")[-1].split("-")[0]


def manager() -> str:
    for name, program in (("apt", "apt-get"), ("dnf", "dnf")):
        if which(program):
            return name
    raise Refusal("it has neither apt nor dnf. Install NVIDIA's packages by hand.")


def installed_driver() -> str | None:
    packaged = _installed_drivers()
    module = "" if packaged else run(["modinfo", "-F", "version", "nvidia"]).stdout.strip()
    return packaged[0].version if packaged else module or None


def driver_packages(wanted: str, with_fabric_manager: bool) -> list[Package]:
    """The newest driver that fits, and its fabric manager: one without the other would not work."""
    branch = wanted.split(".")[0]
    current = [re.sub(r"-\d+", "-{}", package.name) for package in _installed_drivers()]
    names = [name.format(branch) for name in (*current, *_DRIVERS[manager()])]
    drivers = [package for package in _offered(names) if versions.in_branch(package.version, wanted)]
    if not drivers:
        raise _not_offered(f"driver {wanted}")
    if not with_fabric_manager:
        return drivers[:1]
    managers = _offered([name.format(branch) for name in _FABRIC_MANAGERS])
    pairs = [[one, other] for one in drivers for other in managers if one.version == other.version]
    if not pairs:
        raise _not_offered(f"fabric manager {drivers[0].version}")
    return pairs[0]


def fabric_manager_package(driver: str) -> Package:
    for package in _offered([name.format(driver.split(".")[0]) for name in _FABRIC_MANAGERS]):
        if versions.same(package.version, driver):
            return package
    raise _not_offered(f"fabric manager {driver}")


def toolkit_package() -> Package:
    offered = _offered([TOOLKIT])
    if not offered:
        raise _not_offered(TOOLKIT)
    return offered[0]


def install_command(packages: list[Package]) -> list[str]:
    if manager() == "dnf":
        return [
            "dnf",
            "install",
            "-y",
            "--allowerasing",
            *(f"{name}-{release}" for name, release in packages),
        ]
    options = [
        "-y",
        "--allow-downgrades",
        "-o",
        "DPkg::Lock::Timeout=300",
        "-o",
        "Dpkg::Options::=--force-confold",
    ]
    return ["apt-get", "install", *options, *(f"{name}={release}" for name, release in packages)]


def parse_madison(text: str) -> list[Package]:
    return [Package(*row) for row in re.findall(r"^\s*(\S+) \|\s*(\S+) \|.*Packages$", text, re.MULTILINE)]


def parse_dnf_list(text: str) -> list[Package]:
    # dnf wraps a row after a long name.
    return [Package(*row) for row in re.findall(r"^(\S+)\.\w+\s+(\d\S*-\S+)\s+\S+", text, re.MULTILINE)]


def _offered(names: list[str]) -> list[Package]:
    """By preferred name, then the newest first. It reads the cached lists and fetches nothing."""
    if manager() == "apt":
        found = parse_madison(run(["apt-cache", "madison", *names], 120).stdout)
    else:
        found = parse_dnf_list(
            run(["dnf", "-q", "--cacheonly", "list", "--showduplicates", *names], 120).stdout
        )
    found = [package for package in found if package.name in names]
    found.sort(key=lambda package: versions.order(package.version), reverse=True)
    return sorted(found, key=lambda package: names.index(package.name))


def _installed_drivers() -> list[Package]:
    patterns = ["nvidia-driver*", "cuda-drivers*", "nvidia-open*"]
    if which("dpkg-query"):
        argv = ["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package} ${Version}\\n", *patterns]
    else:
        argv = ["rpm", "-qa", "--qf", "installed %{NAME} %{VERSION}\\n", *patterns]
    rows = re.findall(r"^installed (\S+) (\S+)$", run(argv).stdout, re.MULTILINE)
    found = [Package(*row) for row in rows if _DRIVER_NAME.fullmatch(row[0])]
    # An old branch's transitional package has the new version, and must not choose the flavour.
    return sorted(found, key=lambda package: (versions.order(package.version), package.name), reverse=True)


def _not_offered(what: str) -> Refusal:
    refresh = (
        "`apt-get update`"
        if manager() == "apt"
        else "`dnf makecache` (and enable the driver's module stream)"
    )
    return Refusal(
        f"its repositories offer no {what}. Add NVIDIA's repository or a mirror, and run {refresh}."
    )
