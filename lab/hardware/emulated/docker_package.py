"""Debian's docker.io. Its programs are the machine's own, which a host without the package keeps aside."""

import os
import shutil
import subprocess

from . import packages, state

_PROGRAMS = ("/usr/bin/docker", "/usr/sbin/dockerd", "/usr/local/bin/docker", "/usr/local/sbin/dockerd")
_DATA = "/var/lib/docker"


def set_installed(present: bool) -> None:
    if present:
        install()
    else:
        _purge()


def install() -> None:
    """As its postinst does, it makes an empty group, and enables and starts the service."""
    for program in filter(lambda path: state.exists(_aside(path)), _PROGRAMS):
        shutil.move(state.path(_aside(program)), program)
    subprocess.run(["groupadd", "--force", "--system", "docker"], check=True)
    subprocess.run(["systemctl", "enable", "--now", "docker"], check=True)


def _purge() -> None:
    subprocess.run(["systemctl", "disable", "--now", "docker"], check=True)
    subprocess.run(["groupdel", "docker"], check=True)
    subprocess.run(["find", _DATA, "-mindepth", "1", "-delete"], check=True)
    os.chmod(_DATA, 0o755)  # A mount, which cannot go itself.
    os.makedirs(state.path("withheld"), exist_ok=True)
    for program in filter(os.path.exists, _PROGRAMS):
        shutil.move(program, state.path(_aside(program)))
    if not state.exists(packages.CONFIG):
        packages.set_up()
    packages.record({name: at for name, at in packages.installed().items() if name != packages.DOCKER})


def _aside(program: str) -> str:
    return f"withheld/{program.replace('/', '-')}"
