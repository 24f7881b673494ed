"""apt-get, apt-cache and dpkg-query over a repository of NVIDIA's packages."""

import os
import re
import sys
from fnmatch import fnmatch

from . import nvidia, state

DRIVERS = "580.126.09 580.65.06 575.57.08 570.124.06 570.86.15 550.144.03 550.90.07 550.54.14 535.230.02"


def repository() -> list[tuple[str, str]]:
    """Names and versions, the newest first."""
    packages = [(nvidia.TOOLKIT, f"{nvidia.TOOLKIT_VERSION}-1")]
    for version in DRIVERS.split():
        branch = version.split(".")[0]
        packages += [
            (f"nvidia-driver-{branch}{flavour}", f"{version}-0ubuntu1")
            for flavour in ("", "-server", "-open")
        ]
        packages += [
            (f"{name}-{branch}", f"{version}-1") for name in ("cuda-drivers", "nvidia-fabricmanager")
        ]
    return packages


def apt_get(argv: list[str]) -> int:
    if not os.access(state.path(""), os.W_OK):
        return _fail(
            "E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend), are you root?"
        )
    state.append("installer.log", " ".join(["apt-get", *argv]))
    verb, *wanted = _operands(argv) or [""]
    print("Reading package lists...")
    if verb not in ("update", "install"):
        return _fail(f"E: Invalid operation {verb}")
    chosen = []
    for name, _, pattern in (operand.partition("=") for operand in wanted):
        versions = [version for package, version in repository() if package == name]
        matching = [version for version in versions if fnmatch(version, pattern or "*")]
        if not versions:
            return _fail(f"E: Unable to locate package {name}")
        if not matching:
            return _fail(f"E: Version '{pattern}' for '{name}' was not found")
        chosen.append((name, matching[0]))
    if chosen and state.fault("installer-fails"):
        return _fail("E: Sub-process /usr/bin/dpkg returned an error code (1)")
    for name, version in chosen:
        if not {"-s", "--simulate", "--dry-run"} & set(argv):
            nvidia.install(name, version)
        print(f"Setting up {name} ({version}) ...")
    return 0


def apt_cache(argv: list[str]) -> int:
    verb, *names = _operands(argv) or [""]
    if verb != "madison":
        return _fail(f"E: Invalid operation {verb}")
    for name, version in repository():
        if name in names:
            print(f"{name} | {version} | file:/srv/packages  Packages")
    return 0


def dpkg_query(argv: list[str]) -> int:
    template, patterns, words = "${Package}\\t${Version}\\n", [], iter(argv)
    for word in words:
        if option := re.fullmatch(r"(?:-W?f|--showformat)=?(.*)", word, re.DOTALL):
            template = option[1] or next(words)
        elif not word.startswith("-"):
            patterns.append(word)
    status = 0
    for pattern in patterns or ["*"]:
        found = {name: version for name, version in nvidia.installed().items() if fnmatch(name, pattern)}
        if not found:
            status = _fail(f"dpkg-query: no packages found matching {pattern}", 1)
        for name, version in found.items():
            line = template.replace("\\n", "\n").replace("\\t", "\t")
            fields = {
                "Package": name,
                "binary:Package": name,
                "Version": version,
                "Status": "install ok installed",
            }
            for field, value in (
                fields | {"db:Status-Abbrev": "ii ", "db:Status-Status": "installed"}
            ).items():
                line = line.replace(f"${{{field}}}", value)
            print(line, end="")
    return status


def _operands(argv: list[str]) -> list[str]:
    return [
        word for before, word in zip(["", *argv], argv, strict=False) if word[:1] != "-" and before != "-o"
    ]


def _fail(message: str, status: int = 100) -> int:
    print(message, file=sys.stderr)
    return status
