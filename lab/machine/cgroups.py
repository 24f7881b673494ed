"""A host's cgroups. They are children of the caller's own, so the caller's limits keep applying."""

import os
import time
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
UNIFIED = ""  # the controller list of the v2 hierarchy, as /proc/self/cgroup spells it

Groups = dict[str, str]  # controller list -> folder


def folder_of(names: str) -> str:
    """Where below /sys/fs/cgroup a v1 hierarchy is mounted."""
    return names.removeprefix("name=")


def below_own(name: str) -> Groups:
    """LAB_CGROUP=2 picks the v2 hierarchy on a machine that mounts both."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if (ROOT / "cgroup.controllers").exists():
        mounts = {UNIFIED: ROOT}
    elif os.environ.get("LAB_CGROUP") == "2":
        mounts = {UNIFIED: ROOT / "unified"}
    else:
        mounts = {
            names: ROOT / folder_of(names) for names in own if names and (ROOT / folder_of(names)).is_dir()
        }
    return {names: str(mount / own[names].lstrip("/") / name) for names, mount in mounts.items()}


def join(groups: Groups) -> None:
    for names, folder in groups.items():
        group = Path(folder)
        group.mkdir(exist_ok=True)
        if "cpuset" in names:
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((group.parent / setting).read_text())
        (group / "cgroup.procs").write_text("0")


def remove(groups: Groups) -> None:
    """Remove the groups with their containers' groups, waiting for dying processes to leave."""
    deadline = time.monotonic() + 30
    for root in groups.values():
        while os.path.isdir(root):
            try:
                for folder, _, _ in os.walk(root, topdown=False):
                    os.rmdir(folder)
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
