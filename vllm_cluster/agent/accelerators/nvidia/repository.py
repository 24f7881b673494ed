"""NVIDIA's packages in the repositories that the host already has. It adds none."""

from __future__ import annotations

import os
import re

from ... import versions
from ...host import apt, repositories
from ...host.apt import Package
from ...host.shell import run, which
from ...report import Refusal
from . import pci

TOOLKIT = "nvidia-container-toolkit"
# By kind of kernel modules, in order of preference. {} is the branch: NVIDIA's own names have none from 590.
_DRIVERS = {
    "open": ("nvidia-driver-{}-server-open", "nvidia-driver-{}-open", "nvidia-open-{}", "nvidia-open"),
    "closed": ("nvidia-driver-{}-server", "nvidia-driver-{}", "cuda-drivers-{}", "cuda-drivers"),
}
_OPEN_BY_DEFAULT = "560"
_NVLSM = "/opt/nvidia/nvlsm/sbin/nvlsm"
_FABRIC_MANAGERS = ("nvidia-fabricmanager-{}", "nvidia-fabricmanager", "nvidia-fabric-manager")
_DRIVER_NAME = re.compile(r"(nvidia-driver|cuda-drivers|nvidia-open)(-\d+)?(-server)?(-open)?")


def manager() -> str:
    found = repositories.manager()
    if not found:
        raise Refusal("it has neither apt nor dnf. Install NVIDIA's packages by hand.")
    return found


def installed_driver() -> str | None:
    packaged = _installed_drivers()
    module = "" if packaged else run(["modinfo", "-F", "version", "nvidia"]).stdout.strip()
    return packaged[0].version if packaged else module or None


def installed_modules() -> str | None:
    """`open` or `closed`. Package names do not tell on every system."""
    licence = run(["modinfo", "-F", "license", "nvidia"]).stdout.strip()
    return {"Dual MIT/GPL": "open", "NVIDIA": "closed"}.get(licence)


def missing_switch_tools() -> list[str]:
    """The packages that fabric manager's start script needs, where a bridge leads to the NVSwitches."""
    present = {"nvlsm": os.path.exists(_NVLSM) or which("nvlsm"), "infiniband-diags": which("ibstat")}
    missing = [name for name, found in present.items() if not found]
    return missing if missing and pci.switch_bridge() else []


def driver_packages(wanted: str, with_fabric_manager: bool) -> list[Package]:
    """The newest driver that fits, and its fabric manager: one without the other would not work."""
    branch, required = wanted.split(".")[0], pci.required_modules()
    names = [name.format(branch) for name in _driver_names(branch, required)]
    drivers = [
        package for package in repositories.offered(names) if versions.in_branch(package.version, wanted)
    ]
    if not drivers:
        only = f" with the {required} kernel modules, which its GPUs need" if required else ""
        raise _not_offered(f"driver {wanted}{only}")
    if not with_fabric_manager:
        return drivers[:1]
    managers = repositories.offered([name.format(branch) for name in _FABRIC_MANAGERS])
    pairs = [[one, other] for one in drivers for other in managers if one.version == other.version]
    if not pairs:
        raise _not_offered(f"fabric manager {drivers[0].version}")
    return pairs[0]


def fabric_manager_package(driver: str) -> Package:
    for package in repositories.offered([name.format(driver.split(".")[0]) for name in _FABRIC_MANAGERS]):
        if versions.same(package.version, driver):
            return package
    raise _not_offered(f"fabric manager {driver}")


def install_command(packages: list[Package]) -> list[str]:
    """It also names all that the packages need in order to work."""
    if any("fabric" in package.name for package in packages):
        packages = [*packages, *map(newest, missing_switch_tools())]
    if manager() == "dnf":
        return ["dnf", "install", "-y", "--allowerasing", *(f"{one.name}-{one.release}" for one in packages)]
    pinned = [f"{one.name}={one.release}" for one in apt.with_dependencies(packages)]
    return ["apt-get", "install", "-y", "--allow-downgrades", *repositories.APT_OPTIONS, *pinned]


def _driver_names(branch: str, required: str | None) -> list[str]:
    """A host keeps the kind of modules that it has, and its package, if the GPUs allow."""
    default = "closed" if versions.older(branch, _OPEN_BY_DEFAULT) else "open"
    first = installed_modules() or default
    kinds = [required] if required else sorted(_DRIVERS, key=lambda kind: kind != first)
    current = [re.sub(r"-\d+", "-{}", package.name) for package in _installed_drivers()]
    return [name for kind in kinds for name in sorted(_DRIVERS[kind], key=lambda name: name not in current)]


def newest(name: str) -> Package:
    offered = repositories.offered([name])
    if not offered:
        raise _not_offered(name)
    return offered[0]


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
