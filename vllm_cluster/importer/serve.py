"""The stack's `serve` section, from the head's flags."""

import json
from typing import Any

from ..contract.launch import Flags
from ..platforms.connector import FLAG
from ..spec.derived import DERIVED_FLAGS, SECRET_FLAGS
from ..spec.flags import normalise_flags
from ..spec.serve import Ports, Serve
from ..spec.values import Document
from .environment import note_secret
from .hosts import host_name
from .listener import listener_of
from .nodes import Node
from .notes import Notes
from .options import SIZES, Options
from .values import address, is_placeholder, number, relative_files
from .words import shown, unknown_names

_PORTS = {"rpc": "data-parallel-rpc-port", "master": "master-port"}
_OWN_TO_A_NODE = {
    "headless",
    "node-rank",
    "data-parallel-start-rank",
    "data-parallel-rank",
    "api-server-count",
}
_OWN_TO_A_NODE |= {"host", *SECRET_FLAGS}
_BALANCERS = ("data-parallel-rank", "data-parallel-hybrid-lb", "data-parallel-external-lb")


def parallel_for(flags: Flags, uses_ray: bool, options: Options, notes: Notes) -> Document:
    sizes = {
        kind: options.parallel.get(kind) or _whole(flags, f"{kind}-parallel-size", notes) or 1
        for kind in SIZES
    }
    parallel: Document = {kind: size for kind, size in sizes.items() if size > 1}
    backend = flags.get("distributed-executor-backend") or flags.get("data-parallel-backend")
    if backend == "ray" or (uses_ray and not backend):
        if sizes["data"] == 1:
            return parallel | {"backend": "ray"}
        notes.add("left out", "Ray. Data-parallel ranks join each other without it")
    elif backend not in (None, "mp", "uni"):
        notes.add("left out", f"the executor backend {shown(str(backend))}")
    return parallel


def serve_for(nodes: list[Node], parallel: Document, notes: Notes) -> Document:
    head = nodes[0]
    flags = head.flags or {}
    _note_differences(nodes, notes)
    ports = {key: _whole(flags, flag, notes) for key, flag in _PORTS.items()}
    ports["ray"] = number(head.ray.get("port"))
    host, port = listener_of(head, _whole(flags, "port", notes) or Serve().port, notes)
    return {
        "port": port if port != Serve().port else None,
        "host": host if host != Serve().host else None,
        "ports": {key: port for key, port in ports.items() if port not in (None, getattr(Ports(), key))},
        "parallel": parallel,
        "args": _args(flags, notes),
    }


def _whole(flags: Flags, name: str, notes: Notes) -> int | None:
    if name in flags and not number(flags[name]):
        _ask_for(name, flags[name], notes)
    return number(flags.get(name))


def _ask_for(name: str, value: Any, notes: Notes) -> None:
    variables = [
        found for found in unknown_names(json.dumps(value, ensure_ascii=False)) if found != "(command)"
    ]
    settings = " ".join(f"--set '{variable}=VALUE'" for variable in dict.fromkeys(variables))
    advice = f"Pass {settings}." if variables else "Write its value in the file."
    typed = "empty" if value is True else shown(" ".join(str(value).split()))
    notes.ask(f"--{name} is {typed}, which cannot be used. {advice}")


def _args(flags: Flags, notes: Notes) -> Flags:
    kept = {}
    for name, value in flags.items():
        if name in SECRET_FLAGS:
            note_secret(SECRET_FLAGS[name], "the API key" if name == "api-key" else "the hub's token", notes)
        elif name in _BALANCERS:
            notes.add(
                "check",
                f"--{name} is left out: the head balances all data-parallel ranks behind one endpoint",
            )
        elif name in DERIVED_FLAGS or name.removeprefix("no-") in DERIVED_FLAGS:
            if "hosts" in DERIVED_FLAGS.get(name, ""):
                notes.add("derived", f"--{name}, from {DERIVED_FLAGS[name]}")
        elif name == "device":
            notes.add("left out", "--device. vLLM finds it by itself, and refuses the flag from 0.10")
        elif is_placeholder(json.dumps(value, ensure_ascii=False).strip('"')) and not str(value).startswith(
            "<"
        ):
            _ask_for(name, value, notes)
        else:
            kept[name] = value
    for name, value in kept.items():
        for path in relative_files(value) if "template" not in name or len(str(value)) < 200 else ():
            advice = "Unless the image has it, add it to container.mounts and write its full path"
            notes.add("check", f"--{name} names the file {path} by a relative path. {advice}")
    if "kv_role" in str(kept.get(FLAG)):
        notes.add("check", f"--{FLAG} is kept as it is. The stack runs no KV store or partner for it")
    if kept.get("omni"):
        notes.add(
            "check", "--omni needs an image with vLLM-Omni, and a model that answers the probes in text"
        )
    if kept.get("allowed-local-media-path") == "/":
        notes.add(
            "check", "allowed-local-media-path is /, which lets any client make the server read any file"
        )
    try:
        args = normalise_flags({name: _typed_items(value) for name, value in kept.items()})
    except ValueError as error:
        notes.ask(f"The serve command: {error}")
        return {}
    typed_order = [name.partition(".")[0].removeprefix("no-") for name in kept]
    return {name: args[name] for name in typed_order if name in args} | args


def _typed_items(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    return [item if number(item) is None else number(item) for item in value]


def _note_differences(nodes: list[Node], notes: Notes) -> None:
    def said(flags: Flags, name: str) -> str:
        value = flags.get(name, "not given")
        return "given" if value is True else shown(value if isinstance(value, str) else json.dumps(value))

    head = nodes[0].flags or {}
    for index, node in enumerate(nodes[1:], start=1):
        if node.flags is None:
            continue
        for name in head | node.flags:
            if name in _OWN_TO_A_NODE or head.get(name) == node.flags.get(name):
                continue
            # Each script words the head's address for its own reader.
            if name.endswith(("-address", "-addr")) and not (
                address(head.get(name)) and address(node.flags.get(name))
            ):
                continue
            both = f"{said(head, name)} on the head and {said(node.flags, name)} on {host_name(index)}"
            notes.add("differs", f"--{name} is {both}. The stack follows the head")
