#!/usr/libexec/lab/python -IS
"""Edit an OCI specification in place: fill the skeleton image, and ask only for what the machine grants."""

import json
import os
import resource
import sys
from typing import Any

# /usr/local stays the image's own, because drivers are mounted below it.
PROGRAMS = ["/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share"]
PROGRAM_SETTINGS = ["/etc/alternatives", "/etc/ld.so.cache"]
# Variables in which an image names a folder that set-up has installed.
INSTALLED = ["LAB_REAL_VLLM", "LAB_SMG"]
CAP_SYS_RESOURCE = 24


def may_raise_limits() -> bool:
    with open("/proc/self/status") as status:
        bounding = next(line.split()[1] for line in status if line.startswith("CapBnd"))
    return bool(int(bounding, 16) >> CAP_SYS_RESOURCE & 1)


def clamp(process: dict[str, Any]) -> None:
    if may_raise_limits():
        return
    for names in (process.get("capabilities") or {}).values():
        names[:] = [name for name in names if name != "CAP_SYS_RESOURCE"]
    for limit in process.get("rlimits") or []:
        ceiling = resource.getrlimit(getattr(resource, limit["type"]))[1]
        if ceiling != resource.RLIM_INFINITY:
            limit.update(soft=min(limit["soft"], ceiling), hard=min(limit["hard"], ceiling))


def bind(path: str, mode: str) -> dict[str, Any]:
    return {"destination": path, "source": path, "type": "bind", "options": ["rbind", "rprivate", mode]}


def fill(container: dict[str, Any]) -> None:
    environment = dict(entry.partition("=")[::2] for entry in container["process"]["env"])
    borrowed = [*PROGRAMS, *PROGRAM_SETTINGS, *(environment.get(name, "") for name in INSTALLED)]
    container["mounts"][:0] = [bind(path, "ro") for path in borrowed if os.path.exists(path)]
    container["mounts"].append(bind("/etc/lab", "rw"))
    # runc refuses a mount below /proc, so a hook gives the container its host's boot id.
    boot_id = container["root"]["path"] + "/proc/sys/kernel/random/boot_id"
    hook = {"path": "/usr/bin/mount", "args": ["mount", "--bind", "/run/lab/boot_id", boot_id]}
    container.setdefault("hooks", {}).setdefault("createContainer", []).append(hook)


def adjust(path: str) -> None:
    with open(path) as file:
        specification = json.load(file)
    clamp(specification.get("process", specification))
    if "mounts" in specification:
        fill(specification)
    with open(path, "w") as file:
        json.dump(specification, file)


if __name__ == "__main__":
    adjust(sys.argv[1])
