"""Commands that wrap a launch, and those beside it that a stack does otherwise or not at all."""

import posixpath
import re

from .notes import Notes, Place

_WRAPPERS = {"sudo", "nohup", "exec", "env", "time", "setsid", "numactl", "taskset", "stdbuf", "timeout"}
_WRAPPERS |= {"uv", "screen"}
_KEYWORDS = {"then", "else", "do", "{", "("}
_WRAPPED = re.compile(
    r"(.*/)?(vllm|ray|python[\d.]*|docker|podman|bash|sh|ssh|pip3?|sysctl|"
    r"hccn_tool|apt(-get)?|dnf|yum|\S+\.(sh|run))|\w+=.*"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

_SIDE_COMMANDS = {
    r"^mooncake_master": "Mooncake's master. Run it yourself before `pulumi up`",
    r"^sed .*\.json": "an edit of a JSON file. If it is the model's, declare it in model.patches",
    r"^(pip3?|python\S* -m pip|apt|apt-get|yum) .*\binstall\b(?!.*-driver)|^git (clone|apply)": (
        "installed packages. Build those that vLLM needs into the image"
    ),
    r"^(source|\.) (?!/usr/local/Ascend|\S*/activate)": (
        "a sourced file. If it sets variables, name it before this file"
    ),
    r"^sysctl .*=": "kernel settings. Make them on the hosts",
    r"^ulimit .* \w": "a ulimit. Set container.ulimits to keep it",
}


def unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The command itself, without `sudo`, `nohup` and their like, and the assignments before it."""
    assignments, index = [], 0
    while index < len(words):
        if _ASSIGNMENT.match(words[index]):
            assignments.append(words[index])
        elif posixpath.basename(words[index]) in _WRAPPERS:
            while index + 1 < len(words) and not _WRAPPED.fullmatch(words[index + 1]):
                index += 1
        elif words[index] not in _KEYWORDS:
            break
        index += 1
    return words[index:], assignments


def note_side_command(words: list[str], place: Place, notes: Notes) -> None:
    for pattern, what in _SIDE_COMMANDS.items():
        if re.search(pattern, " ".join(words)[:500]):
            notes.add("left out", what, place)
