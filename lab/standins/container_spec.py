"""Translates between docker.Container's inputs and Docker's API."""

import io
import tarfile

from .resource import Failure, Properties

SHAPE: Properties = {
    **dict.fromkeys(("name", "image", "networkMode", "ipcMode", "user", "workingDir", "logDriver"), str),
    **dict.fromkeys(("shmSize", "destroyGraceSeconds", "stopTimeout"), int),
    **dict.fromkeys(("privileged", "mustRun"), bool),
    **{key: [str] for key in ("entrypoints", "command", "envs")},
    "init": (False,),
    "stopSignal": str,
    "restart": ("no", "on-failure", "always", "unless-stopped"),
    "labels": [{"label": str, "value": str}],
    "mounts": [{"type": ("bind",), "source": str, "target": str, "readOnly": bool}],
    "devices": [{"hostPath": str, "containerPath": str, "permissions": str}],
    "deviceRequests": [{"driver": str, "deviceIds": [str], "capabilities": [str]}],
    "capabilities": {"adds": [str]},
    "ulimits": [{"name": str, "soft": int, "hard": int}],
    "logOpts": {"*": str},
    "uploads": [{"file": str, "content": str}],
}


def create_request(inputs: Properties) -> Properties:
    if "" in inputs.get("command", []):
        raise Failure("values for command may not be empty")
    return {
        "Image": inputs["image"],
        "Entrypoint": inputs.get("entrypoints") or None,
        "Cmd": inputs.get("command") or None,
        "Env": sorted(set(inputs.get("envs", []))),
        "Labels": {item["label"]: item["value"] for item in inputs.get("labels", [])},
        "User": inputs.get("user"),
        "WorkingDir": inputs.get("workingDir"),
        "StopSignal": inputs.get("stopSignal"),
        "StopTimeout": inputs.get("stopTimeout") or None,
        "HostConfig": _host_config(inputs),
    }


def _host_config(inputs: Properties) -> Properties:
    added = [name.upper() for name in inputs.get("capabilities", {}).get("adds", [])]
    return {
        "NetworkMode": inputs["networkMode"],
        "IpcMode": inputs.get("ipcMode"),
        "ShmSize": inputs.get("shmSize", 0) << 20,
        "Privileged": inputs.get("privileged", False),
        "Init": False,
        "RestartPolicy": {"Name": inputs["restart"]},
        "LogConfig": {"Type": inputs.get("logDriver"), "Config": inputs.get("logOpts")},
        "CapAdd": [name if name == "ALL" else "CAP_" + name.removeprefix("CAP_") for name in added],
        "Ulimits": [_capitalised(limit) for limit in inputs.get("ulimits", [])] or None,
        "Mounts": [_capitalised(mount) for mount in inputs.get("mounts", [])],
        "Devices": [
            {
                "PathOnHost": device["hostPath"],
                "PathInContainer": device.get("containerPath", device["hostPath"]),
                "CgroupPermissions": device.get("permissions", "rwm"),
            }
            for device in inputs.get("devices", [])
        ],
        "DeviceRequests": [
            {
                "Driver": request.get("driver", "cdi"),
                "DeviceIDs": request.get("deviceIds"),
                "Capabilities": [request["capabilities"]] if request.get("capabilities") else None,
            }
            for request in inputs.get("deviceRequests", [])
        ],
    }


def _capitalised(item: Properties) -> Properties:
    return {key[0].upper() + key[1:]: value for key, value in item.items()}


def archive(uploads: list[Properties]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for upload in uploads:
            if not (content := upload.get("content", "").encode()):
                raise Failure(
                    "Error with upload content: one of 'content', 'content_base64', or 'source' must be set"
                )
            member = tarfile.TarInfo(upload["file"])
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def read_back(live: Properties, state: Properties) -> Properties:
    """The inputs that can come back changed: by hand, or because the daemon rewrites them."""
    host = live["HostConfig"]
    rewritten = {
        "capabilities": {"adds": host["CapAdd"] or []},
        "logOpts": host["LogConfig"]["Config"] or {},
        "ulimits": [{key.lower(): value for key, value in limit.items()} for limit in host["Ulimits"] or []],
    }
    return {
        "name": live["Name"].lstrip("/"),
        "restart": host["RestartPolicy"]["Name"],
        "mustRun": state["mustRun"] and live["State"]["Running"],
        **{key: value for key, value in rewritten.items() if state.get(key)},
    }
