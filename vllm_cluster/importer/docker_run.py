"""The command lines of `docker run` and `docker exec`."""

import re
from collections.abc import Callable

from .found import Container
from .notes import Place
from .words import UNKNOWN

_SWITCHES = {"detach", "interactive", "tty", "rm", "privileged", "init", "read-only", "publish-all", "quiet"}
_SWITCHES |= {"oom-kill-disable", "no-healthcheck", "sig-proxy", "replace"}
_SHORT = {"d": "detach", "i": "interactive", "t": "tty", "P": "publish-all", "q": "quiet", "e": "env"}
_SHORT |= {"v": "volume", "p": "publish", "u": "user", "w": "workdir", "m": "memory", "h": "hostname"}
_SHORT |= {"l": "label", "c": "cpu-shares", "a": "attach"}


def parse(words: list[str], place: Place, lookup: Callable[[str], str]) -> tuple[Container, list[str]]:
    """The container and its command. For `docker exec`, `image` holds the container's name."""
    container, rest = Container(place, ""), list(words)
    while rest and _is_option(rest):
        for name, value in _take_option(rest):
            if name == "env":
                variable, assigned, text = value.partition("=")
                container.env[variable] = text if assigned else lookup(f"${variable}")
            else:
                container.options.append(("network" if name == "net" else name, value))
    container.image = rest.pop(0) if rest else ""
    return container, rest


def _is_option(rest: list[str]) -> bool:
    """A variable without a value is more options if Docker's own follow it, and else the image."""
    docker_follows = len(rest) > 1 and re.fullmatch(
        r"-[a-z]|-[itd]+|--(name|net|gpus|device|ipc|rm).*", rest[1]
    )
    return rest[0].startswith("-") or bool(rest[0].startswith(UNKNOWN) and docker_follows)


def _take_option(rest: list[str]) -> list[tuple[str, str]]:
    word = rest.pop(0)
    if word.startswith(UNKNOWN):
        return [("unknown", word)]
    if word.startswith("--"):
        name, assigned, value = word[2:].partition("=")
        if not assigned:
            value = "true" if name in _SWITCHES or not rest else rest.pop(0)
        return [(name, value)]
    options: list[tuple[str, str]] = []
    for index, letter in enumerate(word[1:], start=2):
        name = _SHORT.get(letter, letter)
        if name not in _SWITCHES:
            return [*options, (name, word[index:].removeprefix("=") or (rest.pop(0) if rest else ""))]
        options.append((name, "true"))
    return options
