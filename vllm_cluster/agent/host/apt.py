"""Reads apt's cached lists. It fetches nothing."""

from __future__ import annotations

import re
from typing import NamedTuple

from .shell import run


class Package(NamedTuple):
    name: str
    release: str
    """As the package manager writes it, such as 3:580.65.06-1.el9."""
    depends: tuple[tuple[str, ...], ...] = ()
    """Each dependency is a choice of names. Known only for apt."""

    @property
    def version(self) -> str:
        return self.release.split(":")[-1].split("-")[0]


def offered(names: list[str]) -> list[Package]:
    found = []
    for stanza in run(["apt-cache", "show", *names], 120).stdout.split("\n\n"):
        fields = dict(re.findall(r"^([\w-]+): (.*)", stanza, re.MULTILINE))
        # Without a file, it is only installed. A transitional package leads to another branch.
        if "Filename" in fields and not re.search(r"^Description.*transitional", stanza, re.M | re.I):
            choices = [entry.split("|") for entry in fields.get("Depends", "").split(",") if entry]
            depends = tuple(tuple(option.split()[0] for option in choice) for choice in choices)
            found.append(Package(fields["Package"], fields["Version"], depends))
    return found


def with_dependencies(packages: list[Package]) -> list[Package]:
    """Adds all that they need of their own version. Left alone, apt would take the newest of each."""
    chosen = {package.name: package for package in packages}
    while packages:
        names = {name for package in packages for choice in package.depends for name in choice} - set(chosen)
        known = offered(sorted(names)) if names else []
        parents, packages = packages, []
        for parent in parents:
            for choice in parent.depends:
                fitting = [one for one in known if one.name in choice and one.version == parent.version]
                # Ubuntu and NVIDIA both build some versions, and their parts do not mix.
                fitting.sort(key=lambda one: (one.release != parent.release, choice.index(one.name)))
                if fitting and not set(choice) & set(chosen):
                    chosen[fitting[0].name] = fitting[0]
                    packages.append(fitting[0])
    return list(chosen.values())
