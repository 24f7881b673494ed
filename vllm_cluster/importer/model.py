"""The stack's `model`: where the hosts keep the weights, and what clients call them."""

import re
from typing import Any

from ..spec.values import Document
from .container import on_host
from .found import Found
from .hosts import host_name
from .nodes import Node
from .notes import Notes
from .options import Options
from .sources import is_named_like, stated_source
from .task import task_for
from .values import is_host_path, is_placeholder
from .words import shown

# A relative path has the same shape.
_REPOSITORY = re.compile(
    r"(?!(?i:models?|weights?|data|checkpoints?|ckpt|path|output)/)[A-Za-z0-9][\w.-]*/[\w.-]+"
)
_DOWNLOADS = "/models"


def model_for(head: Node, found: Found, options: Options, notes: Notes) -> Document:
    flags = head.flags or {}
    typed = flags["model"] if isinstance(flags.get("model"), str) else ""
    given = options.model or ""
    repository = next((name for name in (given, typed) if _is_repository(name)), None)
    if given.startswith("/"):
        path = given
    elif repository and repository in (given or typed):
        path = f"{_DOWNLOADS}/{repository.partition('/')[2]}"
        notes.add("check", f"{repository} is downloaded to {path}. Pass --model PATH for another folder")
    else:
        path = _folder(given or typed, head, notes)
    name = _name(flags.get("served-model-name"), notes) or (given if is_placeholder(typed) else typed)
    if repository and given.startswith("/") and not is_named_like(path, repository):
        notes.add(
            "check", f"model.source is the launch's {repository}. Remove it if {path} holds another model"
        )
    source = _source(repository, head) if repository else None
    return {
        "path": path,
        "name": name if name != path.rpartition("/")[2] else None,
        "task": task_for(flags, path if is_placeholder(typed) or not typed else typed, notes),
        "source": stated_source(source, [path, typed], flags, found, notes),
    }


def folders_of_workers(nodes: list[Node], path: str, options: Options, notes: Notes) -> dict[int, str]:
    """By host index, where a worker keeps the weights elsewhere."""
    folders = {}
    for index, node in enumerate(nodes[1:] if not options.model else [], start=1):
        inside = str((node.flags or nodes[0].flags or {}).get("model", ""))
        folder = on_host(inside, node.container).rstrip("/") if inside.startswith("/") else ""
        if is_host_path(folder) and folder != path:
            folders[index] = folder
            notes.add(
                "differs", f"{host_name(index)} has the weights in {folder}, which is now its modelPath"
            )
    return folders


def _is_repository(name: str) -> bool:
    return bool(_REPOSITORY.fullmatch(name)) and not is_placeholder(name)


def _folder(inside: str, head: Node, notes: Notes) -> str:
    advice = "Pass --model with the weights' folder on the hosts, or with a hub's ORG/NAME."
    if not is_host_path(inside):
        notes.ask(
            f"The model {shown(inside)} is no real, full path. {advice}"
            if inside
            else f"No model is named. {advice}"
        )
        return ""
    folder = on_host(inside, head.container).rstrip("/")
    if is_host_path(folder):
        return folder
    if not folder.startswith("/"):
        notes.ask(f"The weights are mounted from {shown(folder)}, which is no full path. {advice}")
    else:
        notes.add(
            "check", f"{shown(folder)} is a placeholder, so model.path is {inside}. --model names another"
        )
    return inside.rstrip("/")


def _name(typed: Any, notes: Notes) -> str | None:
    names = typed if isinstance(typed, list) else [typed] if isinstance(typed, str) else []
    if names[1:]:
        notes.add("left out", f"the served names after the first: {shown(', '.join(names[1:]))}")
    if names and is_placeholder(names[0]):
        notes.add("left out", f"the served name {shown(names[0])}, which is a placeholder. Set model.name")
        return None
    return names[0] if names else None


def _source(repository: str, head: Node) -> Document:
    is_modelscope = head.env.get("VLLM_USE_MODELSCOPE", "").lower() in ("true", "1")
    endpoint = "" if is_modelscope else head.env.get("HF_ENDPOINT", "")
    return {
        "hub": "modelscope" if is_modelscope else None,
        "repo": repository,
        "revision": (head.flags or {}).get("revision"),
        "endpoint": endpoint if re.fullmatch(r"https?://[\w.:/-]+", endpoint) else None,
    }
