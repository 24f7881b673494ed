"""What has drifted on this host. Read-only."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from ...contract import files
from ...contract.service import HostObservation, Part, Wanted
from ...contract.status import CONTAINER, STAGED
from ..accelerators import drift as hardware_drift
from ..host import docker
from ..host.folder import Folder
from ..preflight import unchecked
from ..report import Refusal
from ..weights import drift as weights_drift
from . import containers, control, starter, switch


def observe(folder: Folder, wanted: Wanted) -> HostObservation:
    needed = (files.AGENT, files.TOKEN, f"{files.OWNERS}/{wanted.owner}")
    paths = [*(folder.path / name for name in needed), folder.private.path / files.AGENT]
    has_agent = all(path.exists() for path in paths)
    lacks_key = wanted.api_key and not (folder.path / files.API_KEY).exists()
    with ThreadPoolExecutor(3) as pool:
        of_supervisor = pool.submit(control.status, folder)
        of_hardware = pool.submit(hardware_drift.read, folder, wanted.hardware)
        of_docker = pool.submit(_observe_docker, folder, wanted)
        drift: dict[Part, str | None] = {
            "agent": None if has_agent else "the agent is not on the host",
            "key": "the API key is not on the host" if lacks_key else None,
            "revision": _left_staged(folder, wanted),
            "weights": weights_drift.read(
                Folder(wanted.weights_folder or folder), wanted.weights, wanted.adapters
            ),
        }
    drift["driver"], drift["fabric"] = of_hardware.result()
    seen, status = of_docker.result(), of_supervisor.result()
    drift["service"] = status.silence if status else None
    return HostObservation(
        {**drift, **seen.drift},
        seen.container_id,
        seen.docker_error,
        staged=control.staged(folder),
        status=status,
        hold=control.hold_of(folder),
        unchecked=unchecked.earlier_warning(folder, wanted.container.image),
    )


def require_writable(folder: Folder) -> None:
    nearest = folder.unwritable_place()
    if nearest:
        raise Refusal(f"this login cannot write to {nearest}. Set stateDir to a local folder that it owns.")


def _left_staged(folder: Folder, wanted: Wanted) -> str | None:
    """A killed `up` can stage without Pulumi noting it, and the next would switch to that."""
    left = switch.upcoming(folder, wanted.container.name)
    if left and (left.staged, left.container) != (folder.load(STAGED), folder.load(CONTAINER)):
        return f"an unfinished `up` left the revision {left.staged.revision} staged"
    return None


def _observe_docker(folder: Folder, wanted: Wanted) -> HostObservation:
    try:
        found, starters = containers.find(folder, wanted.container)
        image_id = docker.image_id(wanted.container.image)
    except Refusal as refusal:
        return HostObservation({}, docker_error=str(refusal))
    unwatched = wanted.starter and found and not starter.is_watched(found, starters)
    drift: dict[Part, str | None] = {
        "starter": "the starter container is not running" if unwatched else None,
        "container": containers.fault(folder, found, wanted.container, image_id),
        "image": None if image_id else f"{wanted.container.image} is not on the host",
    }
    return HostObservation(drift, found.id if found else None)
