"""Finds the shell in a text that may be mostly prose, and joins the lines of each statement."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from .notes import ImportRefused, Notes, Place
from .repair import repaired
from .values import ELLIPSIS
from .words import is_open, without_comment

_PROGRAMS = (
    "sudo|nohup|exec|env|time|setsid|numactl|taskset|stdbuf|timeout|uv|export|declare|readonly|local|unset|"
    r"docker|podman|nerdctl|ssh|bash|sh|python[\d.]*|vllm|ray|cd|source|if|then|else|elif|fi|case|esac|for|do|"
    r"pip3?|sed|sysctl|ulimit|hccn_tool|apt|apt-get|yum|git|mkdir|echo|sleep|set|tmux|screen|eval|"
    r"done|hf|huggingface-cli|modelscope|dnf|lm_eval|cmake|mooncake_master|vllm-router|\[\[?"
)
_SHELL = re.compile(
    rf"\s*(?:(?:[\w./~$-]*/)?(?:{_PROGRAMS})(?:\s|;|$)|[A-Za-z_]\w*\+?=|\S+\.(?:sh|run)(?:\s|$)"
    r"|\. /|[\w*\"|.-]+\) .*=)"
)
_LAUNCH = re.compile(
    r"\b(?:docker|podman|nerdctl)\s+run\b|\bvllm\s+serve\b|\bvllm\.entrypoints|\bray\s+start\b"
)
_SERVE = re.compile(r"\bvllm\s+serve\b|\bvllm\.entrypoints")
_FLAG = re.compile(r"\s*--?[A-Za-z]")
_FLAG_IN_PROSE = re.compile(r"[：，。；]|^\s*\S+( \S+)?:\s|( [A-Za-z]+){4}")
_EDIT = re.compile(r"(?i)edit|modif|chang|replac|\b(set|add|update|remove)\b|改|添加|删")
_PYTHON = re.compile(r"[a-z_]\w*=.*,|(if|elif|for|else)\b.*:")
_MOST_LINES = 500
_MOST_UNCLOSED = 20
_LONGEST_TEXT = 20_000
_LONGEST_LINE = 100_000


class Statement(NamedTuple):
    kind: Literal["shell", "shebang", "comment", "prose"]
    place: Place
    text: str
    last_line: int


def refuse_long(text: str, place: Place) -> None:
    lines = text.split("\n")
    if len(lines) > _LONGEST_TEXT or max(map(len, lines)) > _LONGEST_LINE:
        excess = f"over {_LONGEST_TEXT} lines, or a line of over {_LONGEST_LINE} characters"
        raise ImportRefused(f"{place}: it has {excess}. Keep only the commands.")


def statements(text: str, place: Place, notes: Notes, nested: bool = False) -> Iterator[Statement]:
    """A nested text is the argument of `bash -c` or `ssh`: all of it is shell, and it is on one place."""

    def at(index: int) -> Place:
        return place if nested else Place(place.file, place.line + index)

    refuse_long(text, place)
    lines, faults = zip(*map(repaired, text.split("\n")), strict=True)
    start = unclosed = 0
    while start < len(lines):
        here, end, line = at(start), start, lines[start].strip()
        if line.startswith("#"):
            yield Statement("shebang" if line.startswith("#!") else "comment", here, line, here.line)
        elif (_SHELL.match(line) and not _PYTHON.fullmatch(line)) or (nested and line):
            statement, end, joins = _gather(lines, start)
            if is_open(statement):
                end, unclosed = start, unclosed + 1
                if unclosed > _MOST_UNCLOSED:
                    raise ImportRefused(f"{here}: too many lines open a quote and never close it. Mend them.")
                if _LAUNCH.search(statement.partition("\n")[0]):
                    notes.ask("this command has a quote that is never closed. Close it.", here)
                    # It stays a launch of the page, so that another can be chosen.
                    yield Statement("shell", here, re.split(r"""['"]|=\(""", statement)[0], here.line)
            else:
                found = [(index, fault) for index in range(start, end + 1) for fault in faults[index]]
                for index, fault in found + joins:
                    notes.add("repaired", fault, at(index))
                yield Statement("shell", here, statement, at(end).line)
        elif re.match(r"--[a-z]", line) and not _FLAG_IN_PROSE.search(line):
            # Those of a program that is not read follow its backslash.
            if not lines[start - 1].endswith("\\"):
                notes.add("left out", "flags that belong to no command", here)
        elif line:
            if re.search(r"(?<![\w-])config\.json", line, re.ASCII) and _EDIT.search(line):
                notes.add(
                    "check", "the text speaks of a model's config.json. Edits go in model.patches", here
                )
            yield Statement("prose", here, line, here.line)
        start = end + 1


def _gather(lines: tuple[str, ...], start: int) -> tuple[str, int, list[tuple[int, str]]]:
    text, end = lines[start], start
    joins: list[tuple[int, str]] = []
    while end - start < _MOST_LINES:
        if is_open(text):
            if end + 1 == len(lines):
                break
            end += 1
            text += "\n" + lines[end]
            continue
        text = without_comment(text)
        continued = text.endswith("\\")
        following = _next_with_content(lines, end)
        adjacent = all(line.strip() for line in lines[end + 1 : following])
        if following == len(lines) or not _belongs(text, lines[following], continued, adjacent):
            joins += [(end, "a backslash with nothing after it")] if continued else []
            return text.removesuffix("\\"), end, joins
        text, line = text.removesuffix("\\"), lines[following]
        glued = not text[-1:].isspace() and not line[0].isspace()
        if not continued:
            joins.append((end, "a missing backslash"))
        elif following > end + 1:
            joins.append((end + 1, "a blank line or a comment inside a command"))
        elif glued and _FLAG.match(line):
            joins.append((end, "a backslash glued to a value"))
        text += " " + line if line.startswith("-") or not continued or not adjacent else line
        end = following
    return text, end, joins


def _next_with_content(lines: tuple[str, ...], index: int) -> int:
    later = range(index + 1, len(lines))
    return next((at for at in later if lines[at].strip()[:1] not in ("", "#")), len(lines))


def _belongs(text: str, line: str, continued: bool, adjacent: bool) -> bool:
    if not continued:
        if adjacent and ELLIPSIS.fullmatch(line.strip(" \\")):
            return bool(_LAUNCH.search(text))
        is_flag = _FLAG.match(line) and not _FLAG_IN_PROSE.search(re.sub(r"'.*'|\".*\"|#.*", "", line))
        return bool(is_flag and _LAUNCH.search(text) and (adjacent or line.endswith("\\")))
    if _FLAG.match(line):
        return True
    if line.lstrip().startswith(("```", "~~~")) or not line.lstrip()[0].isascii():
        return False
    if _SERVE.search(text):
        return adjacent and not (_LAUNCH.search(line) or line.startswith("export "))
    return True
