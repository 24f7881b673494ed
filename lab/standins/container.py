"""docker.Container: its life cycle, and what counts as a change."""

import json
from typing import Any

from . import container_spec
from .daemon import Daemon, connect
from .resource import UNKNOWN, Call, Failure, PartlyCreated, Properties, Resource

_IN_PLACE = {"restart", "init", "mustRun", "destroyGraceSeconds"}
_ORDERED = {"command", "entrypoints"}  # every other list is a set
# The daemon fills these in, so the real plugin sees no change when one is left out or wholly unknown.
_COMPUTED = {
    "command",
    "entrypoints",
    "envs",
    "labels",
    "shmSize",
    "ipcMode",
    "logDriver",
    "stopSignal",
    "stopTimeout",
    "init",
}
_KEPT_IF_UNSET = {"user", "workingDir"}


class Container(Resource):
    shape = container_spec.SHAPE
    replacing = frozenset(shape) - _IN_PLACE
    required = ("name", "image")
    delete_first = True

    def with_defaults(self, inputs: Properties) -> Properties:
        return {"mustRun": True, "restart": "no", "networkMode": "bridge"} | inputs

    def differs(self, key: str, old: Any, new: Any) -> bool:
        if (key in _COMPUTED and new in (None, UNKNOWN)) or (key in _KEPT_IF_UNSET and not new):
            return False
        if key in _ORDERED:
            return bool((old or []) != new)
        return _canonical(old) != _canonical(new)

    def create(self, call: Call, inputs: Properties) -> tuple[str, Properties]:
        body = container_spec.create_request(inputs)
        with connect(call.config) as daemon:
            daemon.find_image(inputs["image"])
            created = daemon.call(
                "Unable to create container", "POST", "/containers/create", body, name=inputs["name"]
            )
            container_id = created["Id"]
            try:
                if uploads := inputs.get("uploads"):
                    archive, target = container_spec.archive(uploads), f"/containers/{container_id}/archive"
                    daemon.call("Unable to upload volume content", "PUT", target, archive, path="/")
                _start(daemon, container_id)
            except Failure as failure:
                raise PartlyCreated(str(failure), container_id, inputs) from failure
            live = daemon.inspect("containers", container_id)
            return container_id, inputs | {
                "id": container_id,
                "mustRun": inputs["mustRun"] and bool(live and live["State"]["Running"]),
            }

    def read(self, call: Call, resource_id: str, state: Properties) -> tuple[str, Properties] | None:
        with connect(call.config) as daemon:
            live = daemon.inspect("containers", resource_id)
        return (resource_id, state | container_spec.read_back(live, state)) if live else None

    def update(self, call: Call, resource_id: str, state: Properties, inputs: Properties) -> Properties:
        with connect(call.config) as daemon:
            if inputs["mustRun"] and not state["mustRun"]:
                _start(daemon, resource_id)
            if inputs["restart"] != state["restart"]:
                policy = {"RestartPolicy": {"Name": inputs["restart"]}}
                daemon.call(
                    "Unable to update a container", "POST", f"/containers/{resource_id}/update", policy
                )
        return {key: value for key, value in state.items() if key not in _IN_PLACE} | inputs

    def delete(self, call: Call, resource_id: str, state: Properties) -> None:
        path, grace = f"/containers/{resource_id}", state.get("destroyGraceSeconds", 0)
        with connect(call.config) as daemon:
            daemon.call(
                f"Error stopping container {resource_id}", "POST", f"{path}/stop", gone_ok=True, t=grace
            )
            daemon.call(f"Error deleting container {resource_id}", "DELETE", path, gone_ok=True, force=1, v=1)


def _start(daemon: Daemon, container_id: str) -> None:
    daemon.call("Unable to start container", "POST", f"/containers/{container_id}/start")


def _canonical(value: Any) -> str:
    """Equal for values that Terraform takes as equal: lists are sets, and empty means unset."""
    if isinstance(value, list):
        value = sorted({_canonical(item) for item in value})
    elif isinstance(value, dict):
        value = {key: _canonical(item) for key, item in value.items() if item}
    return json.dumps(value or None, sort_keys=True)
