"""Cuts a page into blocks of commands, each with the headings and the sentence above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .hardware import Hardware, named_in
from .notes import Place

_FENCE = re.compile(r"[\s>]*(?:[-*] +|\d+\. +)?(`{3,}|~{3,})\s*([^`]*)$")
_DIRECTIVE = re.compile(r"\{(?!code|\.)[\w-]+\}")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(\S.*)")
_TAB = re.compile(r"""(\s*)(?:===\+? +["“](.*)["”]|[:`]{3,}\{tab-item\}(.*)|.*<summary>(.*))""")
_END_OF_TAB = re.compile(r"\s*(</details>|:{3,}\s*$)")
_SENTENCE = re.compile(
    r"\s*(?:[-*•>] +|\d+[.)] +|\*\*)*(?:[^\x00-\x7f]|[A-Z][A-Za-z0-9']*[ :,*]|\w[\w ]*:\s*$)"
)
_DENIAL = re.compile(r"(?i)\b(not|except|without|unsupported|incompatible|development|than|unlike)\b|不支持")
_NOT_SHELL = re.compile(
    r"(?i)py(thon3?|con)?|json[c5l]?|ya?ml|toml|ini|(java|type)script|js|cpp|go|log|diff|jinja2?"
)
_LAUNCH = re.compile(r"(?m)^[\s$!]*(vllm serve|docker run|python[\d.]* -m vllm\.)")
_TAB_LEVEL = 10


class Title(NamedTuple):
    text: str
    place: Place
    level: int = 0

    @property
    def is_tab(self) -> bool:
        """Tabs and folds show one of several ways. Headings may also be steps."""
        return self.level >= _TAB_LEVEL


@dataclass(eq=False)
class Block:
    place: Place
    """Of its first line."""
    titles: tuple[Title, ...] = ()
    lead: str = ""
    """The line of prose before it."""
    language: str | None = None
    """None outside a fence."""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def is_shell(self) -> bool:
        """Authors mislabel fences, so one that launches is shell whatever it says."""
        if _NOT_SHELL.fullmatch(self.language or ""):
            return not self.is_yaml and bool(_LAUNCH.search(self.text))
        return not self.is_yaml

    @property
    def is_yaml(self) -> bool:
        return self.language is not None and bool(re.match(r"(\s*(#.*)?\n)*\s*[\w-]+:(\s|$)", self.text))

    @cached_property
    def hardware(self) -> Hardware:
        hardware = Hardware()
        for title in self.titles:
            hardware = hardware.refined(named_in(title.text))
        return hardware.refined(hardware_in(self.lead))

    def is_under(self, titles: tuple[Title, ...]) -> bool:
        return self.titles[: len(titles)] == titles

    def shared_titles(self, other: "Block") -> tuple[Title, ...]:
        return tuple(one for one, two in zip(self.titles, other.titles, strict=False) if one == two)


def hardware_in(prose: str) -> Hardware:
    """Only its last sentence leads up to a command."""
    sentence = re.split(r"(?<=[.!?]) +|[。！](?=.)", prose[-2000:].strip())[-1]
    return Hardware() if _DENIAL.search(sentence) else named_in(sentence)


def is_sentence(line: str) -> bool:
    return bool(_SENTENCE.match(line))


def blocks(text: str, file: str) -> Iterator[Block]:
    """What stands between fences comes in blocks too, since many pages have none."""
    lines = text.split("\n")
    is_script = text.startswith("#!") or file.endswith(".sh")
    has_fences = any(map(_FENCE.match, lines))
    block, fence, lead = Block(Place(file, 1)), "", ""
    directives: list[str] = []
    for number, line in enumerate(lines, start=1):
        mark, titles, language = _FENCE.match(line), block.titles, None
        if fence:
            if not (mark and mark[1].startswith(fence) and not mark[2]):
                block.lines.append(line)
                continue
            fence = ""
        elif mark and not mark[2] and directives[-1:] == [mark[1]]:
            directives.pop()
        elif mark and not _DIRECTIVE.match(mark[2]):
            fence, language = mark[1], "".join(re.findall(r"\w+", re.sub(r"\{code.*?\}", "", mark[2]))[:1])
            titles = _outside_tabs(titles, line)
        else:
            directives += [mark[1]] if mark else []
            if has_fences or not is_script:
                titles = _titles_after(titles, line, Place(file, number), has_fences)
            if titles == block.titles:
                block.lines.append(line)
                lead = line.strip() if re.search(r"\w", re.sub("<.*>", "", line)) else lead
                continue
        yield block
        block, lead = Block(Place(file, number + 1), titles, lead if fence else "", language), ""
        if not fence and not mark and not _is_title(line):
            block.place, block.lines, lead = Place(file, number), [line], line.strip()
    yield block


def _is_title(line: str) -> bool:
    return bool(_HEADING.match(line) or _TAB.match(line) or _END_OF_TAB.match(line))


def _titles_after(titles: tuple[Title, ...], line: str, place: Place, has_fences: bool) -> tuple[Title, ...]:
    # Without fences, one # begins a comment.
    if (heading := _HEADING.match(line)) and (has_fences or len(heading[1]) > 1):
        title = Title(re.sub(r"\{:.*\}|[*#]", "", heading[2]).strip(), place, len(heading[1]))
    elif tab := _TAB.match(line):
        words = re.sub(r"<[^>]*>", "", tab[2] or tab[3] or tab[4] or "").strip()
        # An indented tab of MkDocs ends with its indentation. The others have a closing line.
        title = Title(words, place, _TAB_LEVEL + (1 + len(tab[1]) if tab[2] else 0))
    elif _END_OF_TAB.match(line):
        return titles[:-1] if titles and titles[-1].level == _TAB_LEVEL else titles
    else:
        return _outside_tabs(titles, line) if line.strip() else titles
    return (*(outer for outer in titles if outer.level < title.level), title)


def _outside_tabs(titles: tuple[Title, ...], line: str) -> tuple[Title, ...]:
    indent = len(line) - len(line.lstrip())
    return tuple(title for title in titles if title.level <= _TAB_LEVEL + indent)
