"""Recipes of sparkrun (version 2) and of eugr/spark-vllm-docker (version 1)."""

import re
import shlex
from dataclasses import replace

from ..agent.engine.patches import merge_patch
from ..contract.launch import Flags
from ..spec.flags import flag_name
from ..spec.values import Document
from .documents import items, mapping, text, texts, variables
from .found import Container
from .notes import ImportRefused, Notes, Place
from .options import Options
from .outline import Block
from .script import Reader

_HOOKS = ("mods", "pre_exec", "post_exec", "post_commands")
_NOT_CARRIED = (
    "overrides",
    "build_args",
    "builder",
    "builder_config",
    "executor_config",
    "runtime_config",
    "containers",
    "layout",
    "readiness",
)
# The launcher applies these whether or not the command names them.
_ALWAYS_APPLIED = re.compile(r"(tensor|pipeline|data)_parallel|served_model_name")
_OUTSIDE = re.compile(r"\$\{\w+\}|\$\w+|\{launch\.\w+\}")
_MOST_PASSES = 5


def with_base(recipe: Document, base: Document | None, place: Place) -> Document:
    if "include" in recipe and base is None:
        raise ImportRefused(f"{place}: it includes {recipe['include']}. Name that recipe's file before it.")
    if "include" not in recipe and base is not None:
        raise ImportRefused(f"{place}: a second recipe. A stack serves one model, so import each by itself.")
    merged: Document = merge_patch(base or {}, recipe)
    # Each default is replaced whole, even one that is a map.
    defaults = mapping((base or {}).get("defaults")) | mapping(recipe.get("defaults"))
    return merged | {"defaults": {key: value for key, value in defaults.items() if value is not None}}


def read_spark_recipe(recipe: Document, place: Place, options: Options, reader: Reader) -> None:
    runtime, notes = text(recipe.get("runtime", "vllm")), reader.notes
    if "vllm" not in runtime:
        raise ImportRefused(f"{place}: this recipe runs {runtime}, not vLLM. Choose a vLLM recipe.")
    defaults = recipe["defaults"] | dict(options.values)
    values = variables({"model": recipe.get("model")} | defaults)
    image = text(recipe.get("container") or "")
    if image and "/" not in image and not options.image:
        notes.ask(
            f"{place}: {image} is an image that its launcher builds. Pass --image with one that you have."
        )
    container = Container(place, image, is_idle=False)
    shell = replace(reader.top.inner({}), container=container)
    for name, value in variables(recipe.get("env")).items():
        container.env[name] = _OUTSIDE.sub(
            lambda match: shell.variables.lookup(match[0]), _filled(value, values)
        )
    reader.found.containers.append(container)
    reader.block, reader.found.cards_per_host = Block(place, lead="NVIDIA"), 1
    before = len(reader.found.serves)
    command = text(recipe.get("command") or "")
    reader.read(_filled(command, values) if command else _command(recipe, defaults), place, shell)
    for served in reader.found.serves[before:]:
        _complete(served.flags, recipe, command, place, notes)
    _note_the_rest(recipe, place, notes)


def _filled(template: str, values: dict[str, str]) -> str:
    def fill(match: re.Match[str]) -> str:
        return values.get(match[1], match[0])

    if "{{" in template:
        escape = r"\{\{|\}\}|\{(?:config\.)?(\w+)\}"
        template = re.sub(escape, lambda match: fill(match) if match[1] else match[0][0], template)
    for _ in range(_MOST_PASSES):
        template = re.sub(r"(?<!\$)\{(?:config\.)?(\w+)\}", fill, template)[:1_000_000]
    return template


def _command(recipe: Document, defaults: Document) -> str:
    words = ["vllm", "serve", *texts(recipe.get("model"))]
    for key, value in defaults.items():
        if value is not False:
            words += [f"--{key}"] if value is True else [f"--{key}", text(value)]
    return shlex.join(words)


def _complete(flags: Flags, recipe: Document, command: str, place: Place, notes: Notes) -> None:
    """Adds what the launcher would, and removes what it would."""
    mentions = command + text(recipe["defaults"]) + text(recipe.get("env"))
    for key, value in recipe["defaults"].items():
        name = flag_name(key) + ("-size" if key.endswith("_parallel") else "")
        if _ALWAYS_APPLIED.fullmatch(key):
            flags.setdefault(name, text(value))
        elif command and f"{key}}}" not in mentions and name not in flags:
            notes.add("left out", f"the default {key}, which the command does not use", place)
    if recipe.get("model_revision"):
        flags.setdefault("revision", text(recipe["model_revision"]))
    if "ray" in text(recipe.get("runtime")):
        flags.setdefault("distributed-executor-backend", "ray")
    elif (
        text(recipe.get("recipe_version")) == "1" and flags.pop("distributed-executor-backend", None) == "ray"
    ):
        notes.add(
            "left out", "Ray, as its launcher does by default. Set serve.parallel.backend to keep it", place
        )


def _note_the_rest(recipe: Document, place: Place, notes: Notes) -> None:
    for key in _HOOKS:
        if hooks := items(recipe.get(key)):
            # A hook is a command line, and may hold a token.
            what = ", ".join(texts(hooks)) if key == "mods" else f"{len(hooks)} of them"
            advice = "They are never run. If the model needs them, build them into the image"
            notes.add("left out", f"the recipe's {key} ({what}). {advice}", place)
    if others := [key for key in _NOT_CARRIED if recipe.get(key)]:
        notes.add("left out", f"the recipe's {', '.join(others)}", place)
