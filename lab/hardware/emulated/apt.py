"""The real apt and dpkg-query, over the lab's own lists. An install applies apt's plan to the host."""

import os
import re
import subprocess
import sys

from . import docker_package, nvidia, packages, state


def apt_get(argv: list[str]) -> int:
    if not os.access(state.path(""), os.W_OK):
        return _fail(
            "E: Unable to acquire the dpkg frontend lock (/var/lib/dpkg/lock-frontend), are you root?"
        )
    state.append("installer.log", " ".join(["apt-get", *argv]))
    if "update" in argv:
        return 0
    plan = subprocess.run(
        ["/usr/bin/apt-get", "--simulate", *argv], env=_environment(), stdout=subprocess.PIPE, text=True
    )
    print(plan.stdout, end="")
    if plan.returncode:
        return plan.returncode
    if state.fault("installer-fails"):
        return _fail("E: Sub-process /usr/bin/dpkg returned an error code (1)")
    if not {"-s", "--simulate", "--dry-run"} & set(argv):
        added = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan.stdout, re.MULTILINE)
        nvidia.change_packages(dict(added), re.findall(r"^Remv (\S+)", plan.stdout, re.MULTILINE))
        if packages.DOCKER in dict(added):
            docker_package.install()
    return 0


def apt_cache(argv: list[str]) -> int:
    return subprocess.call(["/usr/bin/apt-cache", *argv], env=_environment())


def dpkg_query(argv: list[str]) -> int:
    return subprocess.call(["/usr/bin/dpkg-query", f"--admindir={state.path('apt')}", *argv])


def _environment() -> dict[str, str]:
    return {**os.environ, "APT_CONFIG": state.path(packages.CONFIG)}


def _fail(message: str) -> int:
    print(message, file=sys.stderr)
    return 100
