"""Docker Compose files: each service is read as the `docker run` that it stands for."""

import re
import shlex
from dataclasses import replace
from typing import Any

from ..spec.values import Document
from .documents import items, mapping, text, texts
from .found import Container
from .notes import Place
from .script import Reader
from .words import Variables

_RENAMED = {"container_name": "name", "network_mode": "network", "ports": "publish", "devices": "device"}
_READ_APART = ("image", "command", "entrypoint", "environment", "volumes", "deploy", "ulimits", "gpus")


def read_compose(document: Document, place: Place, reader: Reader) -> None:
    for name, typed in mapping(document.get("services")).items():
        service = mapping(_interpolated(typed, reader.top.variables))
        here = Place(f"{place.file}, service {name}", place.line)
        container = Container(here, text(service.get("image") or ""), _options(service))
        container.env = _environment(service.get("environment"), reader.top.variables)
        try:
            entrypoint, command = _words(service.get("entrypoint")), _words(service.get("command"))
        except ValueError:
            reader.notes.ask("its command has a quote that is never closed. Close it.", here)
            continue
        if not (container.runs_engine or "vllm" in " ".join(entrypoint + command)):
            reader.notes.add("left out", f"the service {name}, which does not run vLLM", place)
            continue
        container.options += [("entrypoint", word) for word in entrypoint[:1]]
        # Compose starts all services at once, but for those of a profile.
        shell = replace(reader.top, in_background=not service.get("profiles"))
        reader.start(container, entrypoint[1:] + command, shell)


def _interpolated(value: Any, variables: Variables) -> Any:
    if isinstance(value, dict):
        return {key: _interpolated(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_interpolated(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    reference = r"\$\$|\$\{(?:[^{}]|\{[^{}]*\})*\}|\$[A-Za-z_]\w*"
    return re.sub(reference, lambda match: "$" if match[0] == "$$" else variables.lookup(match[0]), value)


def _words(command: Any) -> list[str]:
    if not isinstance(command, str):
        return texts(command)
    return [word for word in shlex.split(re.sub(r"\\\s+(?=-)", " ", command)) if word != "\n"]


def _environment(typed: Any, variables: Variables) -> dict[str, str]:
    entries = (entry.partition("=") for entry in texts(typed if isinstance(typed, list) else None))
    pairs = mapping(typed) | {name: value if assigned else None for name, assigned, value in entries}
    return {
        name: variables.lookup(f"${name}") if value is None else text(value) for name, value in pairs.items()
    }


def _options(service: Document) -> list[tuple[str, str]]:
    options = [
        (_RENAMED.get(key, key.replace("_", "-")), _port(value) if key == "ports" else text(value))
        for key, typed in service.items()
        if key not in _READ_APART
        for value in items(typed)
    ]
    options += [("volume", _volume(volume)) for volume in items(service.get("volumes"))]
    for name, limit in mapping(service.get("ulimits")).items():
        options.append(("ulimit", f"{name}={mapping(limit).get('soft', limit)}"))
    reserved = mapping(mapping(mapping(service.get("deploy")).get("resources")).get("reservations"))
    for request in items(reserved.get("devices")) + items(service.get("gpus")):
        ids = texts(mapping(request).get("device_ids"))
        options.append(("gpus", "device=" + ",".join(ids) if ids else "all"))
    return options


def _port(port: Any) -> str:
    if not isinstance(port, dict):
        return text(port)
    return ":".join(str(port.get(key) or "") for key in ("host_ip", "published", "target"))


def _volume(volume: Any) -> str:
    if not isinstance(volume, dict):
        return text(volume)
    return f"{volume.get('source', '')}:{volume.get('target', '')}" + (
        ":ro" if volume.get("read_only") else ""
    )
