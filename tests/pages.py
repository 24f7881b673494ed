"""Reads the code blocks of a page as the steps that its reader takes.

A `sh` block holds commands, one on each line, and a `text` block shows what the command before it prints.
A `yaml` block is a whole file, named in its first line, and a `diff` block edits that file.
"""

import re
from dataclasses import dataclass

from tests.support import ROOT

CUT = "..."
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
_DURATION = re.compile(r"\b(?:\d+m )?\d+(?:\.\d+)? ?(?:s|seconds?|minutes?)\b")


@dataclass
class Command:
    line: str
    shown: str = ""


@dataclass
class File:
    name: str
    text: str


def steps_of(page):
    steps, file = [], None
    for _, language, body in _BLOCK.findall((ROOT / page).read_text()):
        if language == "sh":
            steps += [Command(line.partition("  #")[0].strip()) for line in body.splitlines()]
        elif language == "text":
            steps[-1].shown += body
        elif language == "yaml":
            steps.append(file := File(re.match(r"# (\S+)\n", body)[1], body))
        elif language == "diff":
            steps.append(file := File(file.name, _edited(file.text, body)))
        else:
            raise ValueError(f"{page}: mark this block as sh, text, yaml or diff:\n{body}")
    return steps


def _edited(text, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert text.count(old) == 1, f"This edit does not fit the file:\n{diff}"
    return text.replace(old, new)


def first_missing(shown, printed):
    """The first shown line that was not printed in its turn. Times, spacing and what is cut may differ."""
    remaining = iter(map(_lasting, printed.splitlines()))
    for line in shown.splitlines():
        if line.strip() not in ("", CUT):
            pattern = ".*".join(map(re.escape, _lasting(line).split(CUT)))
            if not any(re.fullmatch(pattern, candidate) for candidate in remaining):
                return line
    return None


def _lasting(line):
    return _DURATION.sub("TIME", " ".join(line.split()))
