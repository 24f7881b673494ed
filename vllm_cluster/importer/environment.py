"""Which variables a stack keeps."""

import re

from ..spec.derived import DERIVED_VARIABLES, SECRET_VARIABLES, looks_secret
from ..spec.values import Document
from .hosts import host_name
from .nodes import Node
from .notes import Notes
from .values import is_placeholder, number, relative_files
from .words import SEARCH_PATH, UNKNOWN, shown

# A script's own variable is no business of the engine's, unless it is one of these.
_FOR_ENGINE = re.compile(
    r"(VLLM|NCCL|HCCL|GLOO|RAY|OMP|MKL|UCX|CUDA|ASCEND|PYTORCH|TORCH|HF|TRANSFORMERS)_(?!.*(IMAGE|CONTAINER|HOST)$).*"
)
_OF_THE_MACHINE = re.compile(r"PATH|HOME|USER|(?i:(https?|all|no)_proxy)")


def note_secret(key: str, what: str, notes: Notes) -> None:
    notes.add("secret", f"{what} is not in the file. Run: pulumi config set --secret {key}")


def variables_for(nodes: list[Node], used: set[str], notes: Notes) -> list[Document]:
    """Those of all hosts, then for each worker those that it sets otherwise."""
    shared, *others = (_kept(node.env, used, notes) for node in nodes)
    own = [{name: value for name, value in env.items() if shared.get(name) != value} for env in others]
    for index, (env, extra) in enumerate(zip(others, own, strict=True), start=1):
        worker = host_name(index)
        for name, value in extra.items():
            head = f"{shared[name]} on the head" if name in shared else "not set on the head"
            notes.add("differs", f"{name} is {head} and {value} on {worker}. Each keeps its own")
        settings = [*shared, *(name for name in nodes[0].env if name.endswith("_SOCKET_IFNAME"))]
        if missing := [name for name in settings if name not in env and name not in nodes[index].env]:
            notes.add("differs", f"only the head sets {', '.join(missing)}. Now {worker} does too")
    return [shared, *own]


def _kept(env: dict[str, str], used: set[str], notes: Notes) -> Document:
    kept = {}
    for name, typed in env.items():
        value = _without_itself(name, typed, notes)
        if value is None:
            continue
        if name in SECRET_VARIABLES:
            note_secret(
                SECRET_VARIABLES[name], "the API key" if "API_KEY" in name else "the hub's token", notes
            )
        elif name in DERIVED_VARIABLES:
            notes.add("derived", f"{name}, from {DERIVED_VARIABLES[name]}")
        elif reason := _reason_to_drop(name, value, used):
            notes.add(
                "left out", f"the variable {name if name.isidentifier() else 'without a name'}: {reason}"
            )
        elif _lacks_value(value):
            advice = f"If the engine needs it, pass --set {name}=VALUE"
            notes.add("check", f"the variable {name}: it has no real value, and is left out. {advice}")
        else:
            for path in relative_files(value):
                notes.add(
                    "check", f"{name} names {path} by a relative path. Mount it, and write its full path"
                )
            kept[name] = number(value) if str(number(value)) == value != "None" else value
    return kept


def _without_itself(name: str, value: str, notes: Notes) -> str | None:
    """A stack sets a variable whole, where a script adds to the image's own value."""
    own = f"{UNKNOWN}{{{name}}}"
    if own not in value or value == own or looks_secret(name, value):
        return value
    added = ":".join(dict.fromkeys(filter(None, value.replace(own, "").split(":")))).strip(" ,")
    if name == "LD_PRELOAD" and not is_placeholder(added):
        return added or None
    advice = "If the engine needs that, set it in serve.env together with the image's own value"
    notes.add("check", f"the input adds {shown(added)} to {name}, which is left out. {advice}")
    return None


def _lacks_value(value: str) -> bool:
    is_words = re.search("[\u4e00-\u9fff]", value.partition("/")[0])
    return bool(is_placeholder(value) or is_words or re.search(r"<\w[\w -]*>|^\.{3}$", value))


def _reason_to_drop(name: str, value: str, used: set[str]) -> str | None:
    if looks_secret(name, value):
        return "it holds a secret. Put that in a file, and add it to container.mounts"
    if _OF_THE_MACHINE.fullmatch(name):
        return "it belongs to the author's machine. Add it to serve.env if the engine needs it"
    if not name.isidentifier():
        return "no shell would take it"
    return (
        "only the script uses it"
        if name in used and not SEARCH_PATH.fullmatch(name) and not _FOR_ENGINE.fullmatch(name)
        else None
    )
