"""Stops the containers of a manual run, and puts them back. It never removes one."""

from __future__ import annotations

from . import docker, files
from .folder import Folder
from .report import progress


def stop(folder: str, names: list[str]) -> None:
    own = Folder(folder)
    with own.lock():
        taken = own.read(files.TAKEN_OVER, {})
        for container in docker.containers():
            name, policy = docker.name_of(container), container["HostConfig"]["RestartPolicy"]
            if name not in names or not container["State"]["Running"]:
                continue
            retries = f":{policy['MaximumRetryCount']}" if policy["MaximumRetryCount"] else ""
            # On disk first: a run that is cut off must still know the way back.
            taken.setdefault(name, (policy["Name"] or "no") + retries)
            own.write(files.TAKEN_OVER, taken)
            progress(f"stopping the container {name}")
            docker.docker("update", "--restart", "no", name)
            docker.docker("stop", "-t", "30", name, timeout=120)


def pending(folder: str) -> list[str]:
    return list(Folder(folder).read(files.TAKEN_OVER, {}))


def put_back(folder: str) -> None:
    own = Folder(folder)
    with own.lock():
        for name, policy in own.read(files.TAKEN_OVER, {}).items():
            docker.docker("update", "--restart", policy, name)
            docker.docker("start", name)
        own.remove(files.TAKEN_OVER)
