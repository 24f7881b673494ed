"""Turn a stack's host into a server that is ready for `pulumi up`: hardware, weights and image."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import disk, hardware, models, systems
from lab.errors import LabError
from lab.host import Host
from lab.paths import REAL_MODEL
from lab.stack import Stack


@dataclass(frozen=True)
class Order:
    """One host to make. `entry` has the shape of an item of the stack's `hosts`."""

    entry: dict[str, Any]
    index: int
    driver: str | None
    weights: bool
    images: list[Path]


@dataclass(frozen=True)
class Profiles:
    """What all of a lab's hosts stand for."""

    hardware: str
    system: str

    @classmethod
    def choose(cls, names: Collection[str], stack: Stack) -> "Profiles":
        fitting = [name for name, profile in hardware.PROFILES.items() if profile.platform == stack.platform]
        boards = [name for name in names if name in fitting]
        chosen_systems = [name for name in names if name in systems.SYSTEMS]
        if len(boards) > 1 or len(chosen_systems) > 1 or len(boards + chosen_systems) < len(names):
            raise LabError(
                f"The profiles {', '.join(names)} do not make a host of the platform {stack.platform}. "
                f"Name at most one of {', '.join(fitting)}, and one of {', '.join(systems.SYSTEMS)}."
            )
        return cls(
            boards[0] if boards else hardware.profile_for(stack.platform, stack.image),
            chosen_systems[0] if chosen_systems else systems.DEFAULT,
        )


def connect(host: Host, entry: dict[str, Any]) -> None:
    host.add_address(str(entry["address"]))
    host.add_address(str(entry.get("clusterAddress") or entry["address"]), entry.get("interface"))


def install_and_boot(host: Host, order: Order, stack: Stack, engine: str, profiles: Profiles) -> None:
    ssh = stack.ssh(order.entry)
    public_key = (host.controller.ssh_dir / "id_ed25519.pub").read_text()
    disk.install(host.disk, host.name, host.addresses[0], public_key, ssh["user"], int(ssh["port"]))
    systems.install(host.disk, profiles.system)
    hardware.install(host.disk, stack.platform, profiles.hardware, order.index, order.driver)
    for model_path in stack.model_paths(order.entry) if order.weights else []:
        _install_weights(host.disk / model_path.lstrip("/"), model_path, engine)
    host.boot()
    if stack.mount_sources:
        host.run(
            ["sh", "-c", 'for path; do [ -e "$path" ] || mkdir -p "$path"; done', "sh", *stack.mount_sources]
        )
    for archive in order.images:
        load_image(host, archive)


def load_image(host: Host, archive: Path) -> None:
    with archive.open("rb") as stream:
        host.run(["docker", "load"], stdin=stream)


def _install_weights(destination: Path, model_path: str, engine: str) -> None:
    if engine == "real":
        named = REAL_MODEL.with_name(destination.name)
        source = named if named.is_dir() else REAL_MODEL
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns(".cache"))
    else:
        models.install(destination, model_path)
