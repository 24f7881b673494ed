"""The host's Docker, through its command line."""

from __future__ import annotations

import csv
import io
import json

from ...contract.container import CLUSTER_LABEL, Container, Mount
from ..images.identity import DockerJson, inspected
from ..report import Refusal
from .shell import run


class Inspected:
    """What `docker inspect` says of a container. What is empty may be null, or left out."""

    def __init__(self, said: DockerJson) -> None:
        state, config, host = (said.get(part) or {} for part in ("State", "Config", "HostConfig"))
        self.text = json.dumps(said)
        self.id: str = said["Id"]
        self.name: str = said.get("Name", "").lstrip("/")
        # One that is set aside, so that a new one can have its name, gets its id as a suffix.
        suffix = f".{self.id[:12]}"
        self.planned_name = self.name[: -len(suffix)] if self.name.endswith(suffix) else self.name
        self.aside_name = self.planned_name + suffix
        self.labels: dict[str, str] = config.get("Labels") or {}
        self.status: str = state.get("Status", "")
        self.running = bool(state.get("Running"))
        self.error: str = state.get("Error", "")
        self.image: str = config.get("Image", "")
        self.image_id: str = said.get("Image", "")
        self.entrypoint: list[str] = config.get("Entrypoint") or []
        self.arguments: list[str] = said.get("Args") or []
        self.env: dict[str, str] = dict(entry.partition("=")[::2] for entry in config.get("Env") or [])
        self.privileged = bool(host.get("Privileged"))
        self.auto_remove = bool(host.get("AutoRemove"))
        self.runtime: str = host.get("Runtime", "")
        self.devices: list[str] = [device["PathOnHost"] for device in host.get("Devices") or []]
        requests = host.get("DeviceRequests") or []
        self.requested_ids: list[str] = [id for request in requests for id in request.get("DeviceIDs") or []]
        self.requests_by_count = any(request.get("Count") for request in requests)
        policy = host.get("RestartPolicy") or {}
        retries = f":{policy['MaximumRetryCount']}" if policy.get("MaximumRetryCount") else ""
        self.restart_policy = f"{policy.get('Name') or 'no'}{retries}"
        ports = (said.get("NetworkSettings", {}).get("Ports") or {}).values()
        self.published_ports = [int(bound["HostPort"]) for binding in ports for bound in binding or []]
        binds = [mount for mount in said.get("Mounts") or [] if mount["Type"] == "bind"]
        self.sources_by_target: dict[str, str] = {bind["Destination"]: bind["Source"] for bind in binds}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inspected) and other.id == self.id


def docker(*arguments: str, timeout: float = 60) -> str:
    result = run(["docker", *arguments], timeout)
    if not result.ok:
        raise Refusal(f"`docker {arguments[0]}` failed: {result.text}")
    return result.stdout


def containers(label: str | None = None) -> list[Inspected]:
    """`docker inspect` of every container, stopped ones too, or of those with a `label[=value]`."""
    return _listed("--quiet", *(["--filter", f"label={label}"] if label else []))


def with_either_label(one: str, other: str) -> list[Inspected]:
    """In one listing. Two filters would ask for both labels."""
    return _listed("--format", f'{{{{if or (.Label "{one}") (.Label "{other}")}}}}{{{{.ID}}}}{{{{end}}}}')


def _listed(*options: str) -> list[Inspected]:
    ids = docker("ps", "--all", *options).split()
    if not ids:
        return []
    result = run(["docker", "container", "inspect", *ids], 60)
    found = [Inspected(said) for said in json.loads(result.stdout or "[]")]
    # One may be removed between the two calls; the rest are still printed.
    if not result.ok and len(found) + result.stderr.lower().count("no such container") < len(ids):
        raise Refusal(f"`docker container inspect` failed: {result.stderr.strip()}")
    return found


def cluster_containers(cluster: str) -> list[Inspected]:
    return containers(f"{CLUSTER_LABEL}={cluster}")


def remove(found: list[Inspected]) -> None:
    if found:
        docker("rm", "--force", "--volumes", *(container.id for container in found), timeout=300)


def image_id(image: str) -> str | None:
    found = inspected(image)
    return found.id if found else None


def cdi_name(card: int) -> str:
    return f"nvidia.com/gpu={card}"


def run_options(container: Container) -> list[str]:
    """The `docker run` options of a planned container, less its name, labels, entrypoint and image."""
    options = ["--network", "host", "--ipc", container.ipc, "--user", "0"]
    if container.shm_mib:
        options += ["--shm-size", f"{container.shm_mib}m"]
    if container.privileged:
        options.append("--privileged")
    if container.cdi:
        options += [word for card in container.gpus for word in ("--device", cdi_name(card))]
    elif container.gpus:
        options += ["--gpus", '"device={}"'.format(",".join(map(str, container.gpus)))]
    for option, values in (
        ("--cap-add", container.capabilities),
        ("--ulimit", [f"{name}={limit}" for name, limit in container.ulimits.items()]),
        ("--device", container.devices),
        ("--mount", map(mount_option, container.mounts)),
        ("--env", [f"{name}={value}" for name, value in container.env.items()]),
    ):
        options += [word for value in values for word in (option, value)]
    return options


def in_image_shell(container: Container, command: list[str]) -> list[str]:
    """The end of a `docker run` that runs `command` with the environment that the engine gets."""
    program, *arguments = container.entrypoint
    return ["--entrypoint", program, container.image, *arguments, *command]


def mount_option(mount: Mount) -> str:
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(fields + (["readonly"] if mount.read_only else []))
    return line.getvalue()
