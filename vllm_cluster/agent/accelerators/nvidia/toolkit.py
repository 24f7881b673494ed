"""Whether Docker can pass GPUs in the way that the stack asks for: by NVIDIA's hook, or through CDI."""

from __future__ import annotations

import json
from typing import Iterator

from ....contract.checks import Host
from ....contract.findings import Finding
from ... import versions
from ...host.shell import run, which
from ...host.text import listed
from . import cdi

RUNTIME_HOOK, CDI_HOOK = "nvidia-container-runtime-hook", "nvidia-cdi-hook"
_FIRST_WITH_CDI, _FIRST_TO_MAP_GPUS = "25", "29.2"
_GENERATE = "nvidia-ctk cdi generate --output="
_REFRESH = "nvidia-cdi-refresh"


def is_installed() -> bool:
    """A CDI spec can do without either hook."""
    return bool(which(RUNTIME_HOOK) or which(CDI_HOOK) or cdi.specs())


def check(host: Host, driver: str | None, changes: bool, runs: bool) -> Iterator[Finding]:
    """`driver` is the version after `up`, which `changes` it or not. `runs`: the cluster's container does."""
    asked, has_hook = host.cdi, which(RUNTIME_HOOK)
    # A missing toolkit is the driver check's business.
    if not asked and (has_hook or (runs and not changes) or not is_installed()):
        return
    answer = run(["docker", "info", "--format", "{{json .}}"]).stdout
    info = json.loads(answer) if answer.startswith("{") else {}
    if not info.get("ServerVersion"):  # which the check of Docker reports
        return
    docker, folders = info["ServerVersion"], info.get("CDISpecDirs") or []
    maps_gpus = folders and which(CDI_HOOK) and not versions.older(docker, _FIRST_TO_MAP_GPUS)
    found = cdi.specs(folders)
    fault = _docker_fault(docker, folders) or _spec_fault(found, folders, host.cards)
    if not fault and (asked or maps_gpus):
        fault = _stale(found[-1], driver, changes)
        if fault:
            yield Finding("container-toolkit", fault)
    elif asked:
        yield Finding(
            "container-toolkit",
            f"container.cdi is set, and {fault}, or remove container.cdi.",
            keys=["container.cdi"],
        )
    elif fault:
        yield Finding(
            "container-toolkit",
            f"it has no {RUNTIME_HOOK}, so GPUs can pass only through CDI, and {fault}, and set "
            "container.cdi to true. Or install nvidia-container-toolkit and restart Docker.",
            keys=["container.cdi"],
        )
    else:
        yield Finding(
            "container-toolkit",
            f"it has no {RUNTIME_HOOK}, so GPUs can pass only through CDI. Set container.cdi to true.",
            keys=["container.cdi"],
        )


def _docker_fault(version: str, folders: list[str]) -> str | None:
    if versions.older(version, _FIRST_WITH_CDI):
        return f"Docker {version} has no CDI. Install Docker 28.2 or later"
    if not folders:
        return (
            f"Docker {version} has CDI turned off. "
            'Put "features": {"cdi": true} in /etc/docker/daemon.json and restart Docker'
        )
    return None


def _spec_fault(found: list[cdi.Spec], folders: list[str], cards: list[int]) -> str | None:
    if any(spec.names is None for spec in found):
        return None
    missing = [card for card in cards if not any(str(card) in (spec.names or []) for spec in found)]
    if not missing:
        return None
    path = found[-1].path if found else f"{folders[0]}/nvidia.yaml"
    return (
        f"no CDI spec in {' or '.join(folders)} names GPU {listed(missing)}. Run `{_GENERATE}{path}` as root"
    )


def _stale(spec: cdi.Spec, driver: str | None, changes: bool) -> str | None:
    """A spec names the driver's files, and no container starts once they are gone."""
    if not spec.driver or not driver or versions.in_branch(spec.driver, driver):
        return None
    if not changes:
        return (
            f"{spec.path} is for driver {spec.driver}, and the host has {driver}. "
            f"Run `{_GENERATE}{spec.path}` as root."
        )
    if run(["systemctl", "is-enabled", f"{_REFRESH}.service"]).ok:
        return None
    return (
        f"{spec.path} is for driver {spec.driver}, and nothing would renew it for {driver}. Run `systemctl "
        f"enable --now {_REFRESH}.service` (toolkit 1.18 or later), or change driver and spec by hand."
    )
