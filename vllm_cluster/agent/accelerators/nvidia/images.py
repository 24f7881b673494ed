"""Which driver an image's CUDA needs."""

from __future__ import annotations

import re
from typing import Iterator, Mapping

from ....contract.findings import Finding
from ...images.tags import NVIDIA, release_of
from ...versions import older

# https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
_FLOORS = {"11": "450", "12": "525", "13": "580"}
# CUDA Toolkit release notes: the driver that ships with each toolkit.
_PAIRED = {
    "12.1": "530.30.02",
    "12.4": "550.54.14",
    "12.6": "560.28.03",
    "12.8": "570.26",
    "12.9": "575.51.03",
    "13.0": "580.65.06",
}
# vllm-project/vllm: docker/Dockerfile at 385dce36, and https://discuss.vllm.ai/t/2601
_DEFAULT_CUDA, _DEFAULT_SINCE = "13.0", "0.20.0"


def paired_driver(cuda: str) -> str | None:
    return _PAIRED.get(".".join(cuda.split(".")[:2]))


def check_name(image: str, driver: str) -> Iterator[Finding]:
    """Warnings wait for the image itself, which knows better than its tag."""
    release, variant = release_of(image, NVIDIA), re.search(r"-cu(\d\d)(\d)\b", image)
    if release and (variant or not older(release, _DEFAULT_SINCE)):
        yield from _below_floor(image, f"{variant[1]}.{variant[2]}" if variant else _DEFAULT_CUDA, driver)


def check(image: str, env: Mapping[str, str], driver: str) -> Iterator[Finding]:
    cuda = env.get("CUDA_VERSION", "")
    paired, refusals = paired_driver(cuda), list(_below_floor(image, cuda, driver))
    if not cuda:
        yield _warning(f"{image} names no CUDA version, so driver {driver} was not checked against it.")
    elif refusals:
        yield from refusals
    elif not paired:
        yield _warning(
            f"CUDA {cuda} of {image} is not in the table, so driver {driver} was not fully checked."
        )
    elif older(driver, paired) and _toolkit_refuses(env, driver, paired):
        yield Finding(
            "image-driver",
            f"{image} requires CUDA {cuda} (NVIDIA_REQUIRE_CUDA), so it would not start on driver {driver}. "
            f"Upgrade the driver to {paired} or later, or use an older image.",
        )
    elif older(driver, paired):
        yield _warning(
            f"{image} carries CUDA {cuda}, which is paired with driver {paired}. "
            f"On {driver}, kernels that compile at run time may fail."
        )


def _below_floor(image: str, cuda: str, driver: str) -> Iterator[Finding]:
    floor = _FLOORS.get(cuda.split(".")[0])
    if floor and older(driver, floor):
        yield Finding(
            "image-driver",
            f"{image} carries CUDA {cuda}, which needs driver {floor} or later, not {driver}. "
            "Upgrade the driver, or use an image with an older CUDA.",
        )


def _toolkit_refuses(env: Mapping[str, str], driver: str, paired: str) -> bool:
    """Besides new enough drivers, an image lists the older long-term branches that it accepts."""
    requirement = env.get("NVIDIA_REQUIRE_CUDA", "")
    if (
        "cuda>=" not in requirement
        or env.get("NVIDIA_DISABLE_REQUIRE")
        or not older(driver, paired.split(".")[0])
    ):
        return False
    branches = re.findall(r"driver>=([\d.]+),driver<([\d.]+)", requirement)
    return not any(not older(driver, first) and older(driver, end) for first, end in branches)


def _warning(message: str) -> Finding:
    return Finding("image-driver", message, "warning")
