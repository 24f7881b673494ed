"""What to say of a key that its section does not have: it may be misspelt, misplaced or not nested."""

import difflib
import re
import shlex
from collections.abc import Sequence
from functools import cache
from typing import Any, get_args, get_origin

from .derived import flag_faults
from .flags import flag_name
from .values import PROJECT, Section

Path = Sequence[int | str]
_LONGEST = 100
# A name that is spelt almost right wins over the same name in another section, and that over a loose match.
_CLOSE, _LOOSE = 0.8, 0.6


def section_in(annotation: Any) -> type[Section] | None:
    """The section that a field holds, through any list or optional around it."""
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)


def section_at(section: type[Section], path: Path) -> type[Section]:
    for part in path:
        for field in section.model_fields.values():
            if field.alias == part:
                section = section_in(field.annotation) or section
                break
    return section


def dotted(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def advice(root: type[Section], path: Path, value: object, secrets: Sequence[str]) -> str:
    above, name = path[:-1], str(path[-1])[:_LONGEST]
    known = [field.alias or "" for field in section_at(root, above).model_fields.values()]
    known += [] if above else secrets
    if re.split(r"[.\[]", name)[0] in known:
        return _in_one_piece(dotted([*above, name]), value)
    if nearest := _nearest(name, known, _CLOSE):
        return f"Did you mean `{nearest}`?"
    if places := _places(root, dotted(above), name):
        return f"It belongs elsewhere: did you mean {' or '.join(f'`{place}`' for place in places)}?"
    if re.fullmatch(r"[A-Z][A-Z0-9]*_\w+", name):
        return "A variable of the engine goes in serve.env."
    is_near_flags = dotted(above) in ("", "serve", "serve.parallel", "model")
    if is_near_flags and re.fullmatch(r"-*[a-z]+([-_][a-z0-9]+)+", name):
        derived = next(flag_faults("serve.args", {flag_name(name): None}), None)
        return f"As a flag of vLLM: {derived.message}" if derived else "A flag of vLLM goes in serve.args."
    if nearest := _nearest(name, known, _LOOSE):
        return f"Did you mean `{nearest}`?"
    flags = " vLLM's own flags go in serve.args." if is_near_flags and above else ""
    return f"The keys here are {', '.join(key for key in known if key not in secrets)}.{flags}"


def _in_one_piece(key: str, value: object) -> str:
    # Other text may be a secret.
    shown = value if re.fullmatch(r"\d{1,5}|true|false", str(value)) else "VALUE"
    command = f"pulumi config set --path {shlex.quote(f'{PROJECT}:{key}')} {shown}"
    return (
        "Each part of a key is a level of its own, which `pulumi config set` makes only with --path. Remove "
        f"this line from the stack file, and run `{command}`."
    )


def _nearest(name: str, known: list[str], cutoff: float) -> str | None:
    by_spelling = {_plain(one): one for one in known}
    return next(map(by_spelling.get, difflib.get_close_matches(_plain(name), by_spelling, 1, cutoff)), None)


def _places(root: type[Section], above: str, name: str) -> list[str]:
    """The shortest keys that end in this name. Those below the section that it stands in come first."""
    found = [key for key in _keys(root) if _plain(f".{key}").endswith(_plain(f".{name}"))]
    found = [key for key in found if key.startswith(f"{above}.")] or found
    return [key for key in found if key.count(".") == min(one.count(".") for one in found)]


@cache
def _keys(section: type[Section], prefix: str = "") -> list[str]:
    keys = []
    for field in section.model_fields.values():
        keys.append(key := f"{prefix}{field.alias}")
        kind = get_origin(field.annotation)
        if (inner := section_in(field.annotation)) and kind is not dict:
            keys += _keys(inner, f"{key}[]." if kind is list else f"{key}.")
    return keys


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
