"""Keeps the cluster's containers stopped during a change, for an installer that refuses while they run.

They are stopped, never removed: Pulumi decided at its start which containers to make. Docker leaves a stopped
one alone, also over a reboot. After a run that was cut off, the next sees it as drift and replaces it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ..host import docker
from ..host.folder import Folder
from ..report import Refusal, progress
from ..service import starter
from . import record

# The engine has gone by now. A container that has only just restarted ignores the signal.
_STOP_SECONDS = 5


def stop(folder: Folder, siblings: Sequence[str]) -> None:
    # The starter first: it starts a container that waits for the devices which the installer brings.
    folders = [folder, *map(Folder, siblings)]
    found = [one for each in folders for one in starter.of_cluster(each)]
    found += [one for each in folders for one in docker.cluster_containers(each.path.name)]
    live = [one.id for one in found if one.running or one.error]
    under_way = record.read(folder)
    record.save(folder, replace(under_way, stopped=sorted({*under_way.stopped, *live})))
    for container in live:
        docker.docker("stop", "-t", str(_STOP_SECONDS), container)


def start(folder: Folder) -> None:
    """One that cannot start is no reason to end the run, which may be about to replace it."""
    stopped = record.read(folder).stopped
    for container in docker.containers() if stopped else []:
        if container.id in stopped:
            try:
                docker.docker("start", container.id)
            except Refusal as refusal:
                progress(f"the container {container.name} does not start yet: {refusal}")
