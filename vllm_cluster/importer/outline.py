"""Cuts a page into blocks of commands, each with the headings and the sentence above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from .hardware import Hardware, named_in
from .notes import Place

_FENCE = re.compile(r"[\s>]*(?:[-*] +|\d+\. +)?(`{3,9}|~{3,9}) ?([^`]*)$")
_DIRECTIVE = re.compile(r"\{(?!code|\.)[\w-]+\}")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(\S.*)")
_TAB = re.compile(r"""(\s*)(?:===\+? +["“](.*)["”]|[:`]{3,}\{tab-item\}(.*)|.*<summary>(.*))""")
_END_OF_TAB = re.compile(r"\s*(</details>|:{3,}\s*$)")
_SENTENCE = re.compile(
    r"\s*(?:[-*•>] +|\d+[.)] +|\*\*)*(?:[^\x00-\x7f]|[A-Z][A-Za-z0-9']*[ :,*]|\w[\w ]*:\s*$)"
)
_INSTEAD = re.compile(r"(?i)^\W*or\b|\b(alternativ|instead|either|option \w\b)|或者|方[式案法][一二三\d]")
_DENIAL = re.compile(r"(?i)\b(not|except|without|unsupported|incompatible|development|than|unlike)\b|不支持")
_NOT_SHELL = re.compile(
    r"(?i)py(thon3?|con)?|json[c5l]?|ya?ml|toml|ini|(java|type)script|js|cpp|go|log|diff|jinja2?"
)
_LAUNCH = re.compile(r"(?m)^[ $!]*(vllm serve|docker run|python[\d.]* -m vllm\.)")
_PLAIN_TITLE = re.compile(
    r"(?:# +|\*\*)?(?!(?:On|For|With|If|Or|The|Use)\b)"
    r"((?:[A-Z\u4e00-\u9fff]|\d+ ?x)[\w/()×&+-]*(?: [\w/()×&+-]+){0,5})"
    r"[:：]?(?:\*\*)?[:：]?"
)
_PLAIN_LEVEL = 7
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
        return self.language is not None and bool(re.match(r"( *(#.*)?\n)* *[\w-]+:(\s|$)", self.text))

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
    return bool(_SENTENCE.match(line[:300]))


def says_instead(words: str) -> bool:
    return bool(_INSTEAD.search(words[:300]))


def is_script(text: str, file: str) -> bool:
    return text.startswith("#!") or file.endswith(".sh")


def blocks(text: str, file: str) -> Iterator[Block]:
    """What stands between fences comes in blocks too, since many pages have none."""
    lines = text.split("\n")
    has_fences = any(map(_FENCE.match, lines))
    block, fence, lead = Block(Place(file, 1)), "", ""
    directives: list[str] = []
    for index, line in enumerate(lines):
        mark, titles, language = _FENCE.match(line), block.titles, None
        if fence:
            if not (mark and mark[1].startswith(fence) and not mark[2].strip()):
                block.lines.append(line)
                continue
            fence = ""
        elif mark and not mark[2].strip() and directives[-1:] == [mark[1]]:
            directives.pop()
        elif mark and not _DIRECTIVE.match(mark[2]):
            fence, language = mark[1], "".join(re.findall(r"\w+", re.sub(r"\{code.*?\}", "", mark[2]))[:1])
            titles = _outside_tabs(titles, line)
        else:
            directives += [mark[1]] if mark else []
            if has_fences or not is_script(text, file):
                title = _title(lines, index, Place(file, index + 1), has_fences)
                titles = _titles_after(titles, line, title)
            if titles != block.titles:
                yield block
                block, lead = Block(Place(file, index + 1), titles), ""
            block.lines.append(line)
            is_title = titles and titles[-1].place.line == index + 1
            lead = line.strip() if re.search(r"\w", re.sub("<[^<>]*>", "", line)) and not is_title else lead
            continue
        yield block
        block, lead = Block(Place(file, index + 2), titles, lead if fence else "", language), ""
    yield block


def _title(lines: list[str], index: int, place: Place, has_fences: bool) -> Title | None:
    line, before, after = lines[index][:300], lines[index - 1] if index else "", lines[index + 1 : index + 2]
    # Without fences, one # begins a comment.
    if (
        (heading := _HEADING.match(line))
        and (has_fences or len(heading[1]) > 1)
        and not before.endswith("\\")
    ):
        return Title(re.sub(r"\{:.*\}|[*#]", "", heading[2]).strip(), place, len(heading[1]))
    if tab := _TAB.match(line):
        words = re.sub(r"<[^>]*>", "", tab[2] or tab[3] or tab[4] or "").strip()
        # An indented tab of MkDocs ends with its indentation. The others have a closing line.
        return Title(words, place, _TAB_LEVEL + (1 + len(tab[1]) if tab[2] else 0))
    if (before.strip() and not _FENCE.match(before)) or not (plain := _PLAIN_TITLE.fullmatch(line.strip())):
        return None
    if after and re.fullmatch(r"={3,}|-{3,}", after[0].strip()):
        return Title(plain[1], place, 1 if "=" in after[0] else 2)
    # A page that lost its markup still has a line that names the cards of what follows.
    return Title(plain[1], place, _PLAIN_LEVEL) if named_in(plain[1]).platforms else None


def _titles_after(titles: tuple[Title, ...], line: str, title: Title | None) -> tuple[Title, ...]:
    if title:
        return (*(outer for outer in titles if outer.level < title.level), title)
    if _END_OF_TAB.match(line):
        return titles[:-1] if titles and titles[-1].level == _TAB_LEVEL else titles
    return _outside_tabs(titles, line) if line.strip() else titles


def _outside_tabs(titles: tuple[Title, ...], line: str) -> tuple[Title, ...]:
    indent = len(line) - len(line.lstrip())
    return tuple(title for title in titles if title.level <= _TAB_LEVEL + indent)
