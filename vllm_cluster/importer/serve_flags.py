"""The words after `vllm serve` or `ray start`, as a map of flags."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..contract.launch import Flags
from ..spec.flags import flag_name
from ..spec.limits import TOO_DEEP, is_too_deep
from .notes import ImportRefused, Notes, Place
from .values import ELLIPSIS, QUOTED_PLACEHOLDER
from .words import ARGUMENTS, UNKNOWN, shown, unknown_names

_SWITCH = re.compile(
    r"(enable|disable|no|skip|trust|enforce)-[^.]+|headless|async-scheduling|head|block|.*-lb"
)
_LIST = re.compile(
    r"served-model-name|api-key|lora-modules|[\w-]+-(sizes|domains|patterns|processors|modules|params|traces)"
)
_FREE_TEXT = re.compile(r"template|reasoning|generation-config|(?<!speculative)-tokens?$|api-key")
_ABBREVIATED = re.compile(r"(tensor|pipeline|data)-parallel")


def is_prose(words: list[str]) -> bool:
    """As in "vllm serve starts the server"."""
    leading = next((index for index, word in enumerate(words) if _is_flag(word)), len(words))
    if not words or any(word.startswith("--help") or word == "-h" for word in words):
        return True
    is_model = "/" in words[0] or UNKNOWN in words[0]
    return not is_model and (leading > 1 or (len(words) == 1 and not re.search(r"\d", words[0])))


def is_fragment(words: list[str]) -> bool:
    """As in "vllm serve ... --enable-lora". Inside a JSON value, the dots leave out just as much."""
    return any(
        ELLIPSIS.fullmatch(re.sub(UNKNOWN + r"\{(.*)\}", r"<\1>", word) if word.islower() else word)
        or re.match(r"\[--?\w|\[other|\{(?![{%])(.*[\s,{])?(\.{3}|…)\s*[,}]", word, re.DOTALL)
        for word in words
    )


def read_flags(
    words: list[str], place: Place, notes: Notes, given: Mapping[str, str] | None = None
) -> tuple[Flags, dict[str, str]]:
    """The flags, with the model as `model`, and variables that were typed among them."""
    flags: Flags = {}
    env = {}
    rest = _with_whole_json([part for word in words for part in _flag_apart(word)])
    while rest:
        word = rest.pop(0)
        if _is_flag(word):
            name, value = _take_flag(word, rest, place, notes, given or {})
            if is_too_deep(value, name.count(".")):
                raise ImportRefused(f"{place}: --{name.partition('.')[0]} is {TOO_DEEP}. Flatten it.")
            if name == "middleware":
                value = [*flags.get(name, []), value]
            elif flags.get(name, value) != value:
                notes.add("check", f"--{name} is given twice. The last one counts, as in vLLM", place)
            flags.pop(name.removeprefix("no-") if name.startswith("no-") else f"no-{name}", None)
            flags[name] = value
        elif _is_assignment(word):
            variable, _, env[variable] = word.partition("=")
            notes.add("repaired", f"{variable} stood among the flags, and is now a variable", place)
        elif word == ARGUMENTS:
            notes.add("left out", 'whatever the script is given as "$@"', place)
        elif "model" not in flags:
            flags["model"] = word
        elif names := unknown_names(word):
            notes.ask(f"${names[0]} has no value. Pass --set {names[0]}=VALUE, which may be empty.", place)
        elif word.strip():
            notes.add("check", f"`{shown(word)[:40]}` belongs to no flag, and is left out", place)
    return flags, env


def _flag_apart(word: str) -> list[str]:
    """In a YAML list, `- --port 8000` is one word to a program, and two to whoever typed it."""
    match = re.fullmatch(r"(--[\w.-]+) +(.+)", word)
    return list(match.groups()) if match else [word]


def _is_flag(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z]", word))


def _is_assignment(word: str) -> bool:
    return bool(re.match(r"[A-Z][A-Z0-9]*_[A-Z0-9_]+=", word))


def _take_flag(
    word: str, rest: list[str], place: Place, notes: Notes, given: Mapping[str, str]
) -> tuple[str, Any]:
    if level := re.fullmatch(r"-O=?(\d)", word):
        return "optimization-level", level[1]
    typed, assigned, text = word.partition("=")
    name = flag_name(re.sub(r"^-O\b", "-cc", typed))
    name += "-size" if _ABBREVIATED.fullmatch(name) else ""
    values = [text] if assigned else []
    takes_value = not _SWITCH.fullmatch(name) or (rest and rest[0].lower() in ("true", "false"))
    while takes_value and rest and not _is_flag(rest[0]) and rest[0] != ARGUMENTS:
        if values and (not _LIST.fullmatch(name) or _is_assignment(rest[0])):
            break
        values.append(rest.pop(0))
    if not _FREE_TEXT.search(name):
        values = [_filled(value, given) for value in values]
    if len(values) != 1:
        return name, values or True
    if "." in name and name.endswith("+"):
        return name[:-1], values[0].split(",")
    return name, _structured(name, values[0], place, notes)


def _filled(value: str, given: Mapping[str, str]) -> str:
    """Quotes hide a placeholder from the shell, and its reader must still fill it in."""

    def fill(match: re.Match[str]) -> str:
        name = next(filter(None, match.groups()))
        return given.get(name, f"{UNKNOWN}{{{name}}}")

    return QUOTED_PLACEHOLDER.sub(fill, value)


def _with_whole_json(words: list[str]) -> list[str]:
    """JSON that lost its outer quotes was split at its spaces."""
    joined: list[str] = []
    for word in words:
        last = joined[-1] if joined else ""
        if last.startswith("{") and last.count("{") > last.count("}") and not _is_flag(word):
            joined[-1] += " " + word
        else:
            joined.append(word)
    return joined


def _structured(name: str, text: str, place: Place, notes: Notes) -> Any:
    is_map = re.match(r"\s*\{(?![{%#])", text)
    if UNKNOWN in text or name == "api-key" or not (is_map or ("." in name and text.startswith("["))):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    for read in (ast.literal_eval, _requoted):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = json.loads(json.dumps(read(text.replace("\\\n", ""))))
            notes.add("repaired", f"the quotes in the JSON of --{name}", place)
            return value
    notes.ask(f"the value of --{name} is not valid JSON. Mend it.", place)
    return {}


def _requoted(text: str) -> Any:
    """The shell eats the inner quotes of "{"a":"b"}"."""

    def quote(match: re.Match[str]) -> str:
        word = match[0].strip("' ")
        is_json = re.fullmatch(r'".*"|true|false|null|-?[\d.]+', word)
        return word if is_json else json.dumps(word)

    return json.loads(re.sub(r'"[^"]*"|[^\s{}\[\]:,"][^{}\[\]:,"]*', quote, text))
