"""vLLM's `--config FILE` holds more flags. A stack takes them in, since no host would have the file."""

import posixpath

from .documents import parsed, text, texts
from .found import Command, Found
from .notes import Notes, Place
from .serve_flags import read_flags
from .values import is_placeholder


def take_in_config(command: Command, found: Found, notes: Notes) -> None:
    path = command.flags.get("config")
    if not isinstance(path, str) or is_placeholder(path):
        return
    name = posixpath.basename(path)
    if not found.files.get(name):
        if not path.startswith("/"):
            notes.ask(
                f"--config names {path}, which the input does not hold. Name that file too.", command.place
            )
        return
    words = []
    for key, value in (parsed(found.files[name], Place(name)) or {}).items():
        # vLLM passes over a switch that is false.
        if value is not False and value is not None:
            words += [
                f"--{key}",
                *([] if value is True else texts(value) if isinstance(value, list) else [text(value)]),
            ]
    own = {flag: value for flag, value in command.flags.items() if flag != "config"}
    command.flags = read_flags(words, command.place, notes)[0] | own
    notes.add(
        "check", f"the flags of {name} are now in serve.args, and the file is not needed", command.place
    )
