"""The routers' and monitoring's images, for a kit."""

import shutil
import subprocess
import sys
from pathlib import Path

from ..plan import StackPlan, router
from ..spec.monitoring import Monitoring
from ..spec.router import Router
from .common import bad_input


def wanted_images(stack: StackPlan | None) -> dict[str, list[str]]:
    """By the section whose `archive` loads them. Without a stack, every default."""
    if stack is None:
        own = Router(hosts=["any"])
        of_router = [own.image, own.keepalived_image, own.smg_image]
        return {"router": of_router, "monitoring": list(Monitoring(host="any").images.values())}
    found = {}
    if stack.routers:
        found["router"] = [one.image for one in router.prepare_request(stack).images.values()]
    if stack.spec.monitoring:
        found["monitoring"] = list(stack.spec.monitoring.images.values())
    return found


def save_images(folder: Path, by_section: dict[str, list[str]], architecture: str | None) -> None:
    if not shutil.which("docker"):
        raise bad_input("docker", "not on PATH. Install it, or make the kit without images.")
    folder.mkdir(parents=True)
    for section, images in by_section.items():
        for image in images:
            _obtain(image, architecture)
        _docker("save", "--output", str(folder / f"{section}.tar"), *images)


def _obtain(image: str, architecture: str | None) -> None:
    """One that is here already may be the user's own build."""
    argv = ["docker", "image", "inspect", "--format", "{{.Architecture}}", image]
    held = subprocess.run(argv, capture_output=True, text=True).stdout.strip()
    if not held or architecture not in (None, held):
        _docker("pull", *(["--platform", f"linux/{architecture}"] if architecture else []), image)


def _docker(*arguments: str) -> None:
    if subprocess.run(["docker", *arguments], stdout=sys.stderr).returncode:
        problem = "failed, as it says above. Check the image's name, and that Docker reaches its registry."
        raise bad_input(f"docker {arguments[0]} {arguments[-1]}", problem)
