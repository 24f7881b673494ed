"""Docker's package, and NVIDIA's for Ubuntu, cut down to those that decide what a host can do.

Names follow NVIDIA's driver installation guide. A driver needs its parts at exactly its own version, and
NVIDIA's metapackages accept any later one.
"""

import os

from . import state

CONFIG = "apt/apt.conf"
DRIVERS = (
    "590.48.01 590.44.01 580.126.09 580.65.06 575.57.08 570.124.06 570.86.15 "
    "550.144.03 550.90.07 550.54.14 535.230.02"
)
TOOLKIT, TOOLKIT_VERSION = "nvidia-container-toolkit", "1.17.8"
DOCKER = "docker.io"
_PARTS = ("nvidia-dkms", "libnvidia-compute", "nvidia-kernel-common")
Package = dict[str, str]


def set_up() -> None:
    """As after `apt-get update`. apt reads nothing of the machine's own."""
    for program in ("apt-get", "apt-cache", "dpkg-query"):
        state.place(program, "/usr/local/bin")
    root = state.path("apt")
    settings = {
        "Dir": root,
        "Dir::State": root,
        "Dir::State::status": f"{root}/status",
        "Dir::Cache::pkgcache": "",
        "Dir::Cache::srcpkgcache": "",
        "Dir::Log::Planner": "",
    }
    state.write(CONFIG, "\n".join(f'{key} "{value}";' for key, value in settings.items()))
    state.write("apt/etc/apt/sources.list", "deb [trusted=yes] file:/srv/packages ./")
    for folder in (
        "etc/apt/apt.conf.d",
        "etc/apt/preferences.d",
        "lists/partial",
        "var/cache/apt/archives/partial",
    ):
        os.makedirs(f"{root}/{folder}", exist_ok=True)
    offered = [
        one | {"Filename": f"./{one['Package']}_{one['Version']}.deb", "Size": "1"} for one in repository()
    ]
    state.write("apt/lists/_srv_packages_._Packages", _text_of(offered))
    record({"dpkg": "1.22.6"})


def installed() -> dict[str, str]:
    stanzas = state.read("apt/status").split("\n\n")
    fields = [dict(line.split(": ", 1) for line in stanza.splitlines()) for stanza in stanzas if stanza]
    return {one["Package"]: one["Version"] for one in fields}


def record(versions: dict[str, str]) -> None:
    """Writes dpkg's list of what is installed."""
    known = {(one["Package"], one["Version"]): one for one in repository()}
    status = {"Status": "install ok installed", "Maintainer": "lab", "Description": "emulated"}
    state.write(
        "apt/status", _text_of([known.get(pair, package(*pair)) | status for pair in versions.items()])
    )


def repository() -> list[Package]:
    packages = [
        package(TOOLKIT, f"{TOOLKIT_VERSION}-1"),
        package(DOCKER, "20.10.24+dfsg1-1+deb12u1"),
        package("nvlsm", "2025.06.5-1"),
        package("infiniband-diags", "50.0-2build2"),
    ]
    for version in DRIVERS.split():
        packages += of_driver(version)
    # A driver pushes out the parts of every other, so that apt can change the branch.
    parts = {one["Package"] for one in packages if one["Package"].startswith(_PARTS)}
    for driver in (one for one in packages if one["Package"].startswith("nvidia-driver")):
        own = driver["Package"].removeprefix("nvidia-driver")
        kept = {f"nvidia-dkms{own}", *(part + own.removesuffix("-open") for part in _PARTS[1:])}
        driver["Conflicts"] = ", ".join([driver["Conflicts"], *sorted(parts - kept)])
    return packages


def suffix(version: str, dropped_in: int = 590) -> str:
    branch = version.split(".")[0]
    return f"-{branch}" if int(branch) < dropped_in else ""


def of_driver(version: str) -> list[Package]:
    own, release = suffix(version), f"{version}-0ubuntu1"
    packages = [
        package(f"nvidia-fabricmanager{suffix(version, 580)}", f"{version}-1", role="fabricmanager"),
        package("nvidia-modprobe", release),
        package(f"cuda-drivers{own}", release, f"nvidia-driver{own} (>= {version})"),
    ]
    if version >= "560":
        packages.append(package(f"nvidia-open{own}", release, f"nvidia-driver{own}-open (>= {version})"))
    # Ubuntu's own builds for servers.
    for family in (own, f"{own}-server") if own else (own,):
        compute, common = f"libnvidia-compute{family}", f"nvidia-kernel-common{family}"
        packages += [
            package(common, release, f"nvidia-modprobe (>= {version})", "kernel-common"),
            package(compute, release, f"{common} (= {release})", "compute"),
        ]
        for flavour in (family, f"{family}-open"):
            dkms = f"nvidia-dkms{flavour}"
            packages += [
                package(dkms, release, f"{common} (<= {version}-1), {common} (>= {version})", "dkms"),
                package(
                    f"nvidia-driver{flavour}",
                    release,
                    f"{compute} (= {release}), {dkms} (= {release})",
                    "driver",
                ),
            ]
    return packages


def package(name: str, version: str, depends: str = "", role: str = "") -> Package:
    """Packages of one `role` replace each other."""
    fields = {"Package": name, "Version": version, "Architecture": "all", "Depends": depends}
    if role:
        fields |= dict.fromkeys(("Provides", "Conflicts", "Replaces"), f"nvidia-{role}-any")
    return {key: value for key, value in fields.items() if value}


def _text_of(packages: list[Package]) -> str:
    return "\n".join("".join(f"{key}: {value}\n" for key, value in one.items()) for one in packages)
