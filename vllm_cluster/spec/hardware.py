"""The state that drivers, Docker and the network between cards should be in."""

from typing import Annotated, Any, Literal

from pydantic import model_validator

from .values import OneOrMany, Section, Text, Version, matching


class Package(Section):
    path: str
    """The `.run` file. It is looked for on the host first, then on your machine."""
    sha256: Annotated[Text, matching(r"[0-9a-fA-F]{64}", "A SHA-256 has 64 hex digits.")] | None = None
    """Refuse the file unless it has this SHA-256."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Packages(Section):
    driver: Package | None = None
    """The Ascend driver: a path, or a path with its SHA-256."""
    firmware: Package | None = None
    """The Ascend firmware: a path, or a path with its SHA-256."""


class Driver(Section):
    version: Version | None = None
    """The driver that every host must run. On NVIDIA, `580` accepts the whole branch."""
    firmware: Version | None = None
    """The Ascend firmware that every card must run."""
    packages: Packages = Packages()
    """Ascend installers. NVIDIA drivers come from the host's apt or dnf repositories."""
    allow: Annotated[list[Literal["install", "downgrade", "reboot"]], OneOrMany] = []
    """What `up` may do on a host with another driver, or none. `install` covers upgrades."""


class Docker(Section):
    allow: Annotated[list[Literal["install"]], OneOrMany] = []
    """Your consent to `install`: on a host where no Docker runs, `up` installs it from the host's own
    repositories if it is missing, starts it, and has it start at boot."""


class Fabric(Section):
    tls: bool | None = None
    """Ascend on several hosts: whether the cards encrypt their traffic. All cards must agree.
    Default: set them all like the head's first card."""
    rdma: bool = True
    """NVIDIA on several hosts: use InfiniBand or RoCE. Set it to false to use TCP."""
