"""Monitoring's containers on this host, and what their programs answer."""

from __future__ import annotations

import http.client
import time
from contextlib import closing

from ...contract.monitoring import CONFIG, DATA, GRAFANA, LOOPBACK, PORT_LABEL
from ..host import docker, programs
from ..host.folder import Folder
from ..report import Refusal

_ANSWER_SECONDS = 5
# Grafana makes its database at the first start, and Prometheus writes out its readings when it stops.
_START_SECONDS, _STOP_SECONDS = 120, 60


def every(folder: Folder) -> list[docker.Inspected]:
    """Also those of a folder that the cluster has left, which have the same ports."""
    return docker.cluster_containers(folder.path.name)


def get(port: int, path: str) -> bytes | None:
    """None unless it answers with 200."""
    try:
        with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=_ANSWER_SECONDS)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.read() if answer.status == 200 else None
    except (OSError, http.client.HTTPException):
        return None


def fault(folder: Folder, container: docker.Inspected) -> str | None:
    """What keeps it from doing its work."""
    program, stopped = programs.name_of(container), programs.status_fault(container)
    if stopped:
        return stopped
    if not {CONFIG, DATA} <= set(folder.names(program)):
        return f"the folder of {program} is gone"
    outdated = programs.image_fault(container)
    if outdated:
        return outdated
    if get(int(container.labels[PORT_LABEL]), "/api/health" if program == GRAFANA else "/-/healthy") is None:
        return f"{program} does not answer"
    return None


def await_all(folder: Folder, names: list[str]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    for name in names:
        while True:
            container = next((one for one in every(folder) if one.name == name), None)
            if container is None:
                raise Refusal(f"the container {name} is gone.")
            problem = fault(folder, container)
            if not problem:
                break
            if container.status != "running" or time.monotonic() > deadline:
                raise Refusal(programs.with_last_words(problem, container))
            time.sleep(0.3)


def retire(found: list[docker.Inspected]) -> None:
    for one in found:
        programs.stop(one, _STOP_SECONDS)
    docker.remove(found)


def reload(container: docker.Inspected, has_changed: bool) -> None:
    if programs.name_of(container) != GRAFANA:
        # After `docker kill`, whatever its signal, Docker would not start the container at the next boot.
        docker.docker("exec", container.id, "kill", "-HUP", "1")
    elif has_changed:
        docker.docker("restart", container.id)
