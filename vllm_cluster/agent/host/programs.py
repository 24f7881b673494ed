"""What the routers' and monitoring's containers have in common. Each runs one program."""

from __future__ import annotations

from ...contract.router import PROGRAM_LABEL
from ..report import progress
from . import docker
from .shell import run
from .text import quoted


def name_of(container: docker.Inspected) -> str:
    return container.labels.get(PROGRAM_LABEL, "")


def status_fault(container: docker.Inspected) -> str | None:
    if container.status != "running":
        return f"the container of {name_of(container)} is {container.status}"
    return None


def image_fault(container: docker.Inspected) -> str | None:
    if docker.image_id(container.image) != container.image_id:
        return f"{container.image} is no longer the image of its container"
    return None


def with_last_words(fault: str, container: docker.Inspected) -> str:
    said = quoted(run(["docker", "logs", "--tail", "5", container.id]).text)
    return f"{fault}. {container.name} said {said}."


def stop(container: docker.Inspected, seconds: int) -> None:
    """`seconds` are what the program gets to end by itself."""
    progress(f"stopping {container.name}")
    docker.docker("stop", "-t", str(seconds), container.id, timeout=seconds + 60)
