"""Reads a page block by block, so that each launch starts from its own variables."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .compose import read_compose
from .conditions import Conditions
from .documents import parsed
from .found import Command, Setup
from .notes import ImportRefused, Place
from .outline import Block, blocks, hardware_in, is_script, is_sentence, says_instead
from .scope import setups_for
from .script import Reader
from .statements import Statement, refuse_long, statements
from .words import SEARCH_PATH

_FILE_NAME = re.compile(r"[\w.-]+\.ya?ml\b")
_HERE_DOCUMENT = re.compile(r"(?ms)^ *cat ([^\n]*<<-? ?['\"]?(\w+)[^\n]*)\n(.*?)^\s*\2$")
_CONSUMER = re.compile(r"python[\d.]*|vllm|lm_eval|pip3?|cmake|mooncake_master|hf|huggingface-cli|modelscope")
_MOST_COMMANDS = 200
_MOST_PASSAGES = 500


class Page:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.found = reader, reader.found
        self._seen: dict[str, set[str]] = defaultdict(set)
        """Every value that the input has given each variable."""
        self._passages = 0

    def read(self, text: str, file: str) -> None:
        refuse_long(text, Place(file))
        for block in blocks(text, file):
            self.found.blocks.append(block)
            self._keep_files(block)
            if block.is_shell:
                is_prose = block.language is None and not is_script(text, file)
                for part, own in _parts(
                    block, statements(block.text, block.place, self.reader.notes), is_prose
                ):
                    self._passage(part).read(own)
            elif re.search(r"(?m)^ *services:", block.text) and "vllm" in block.text:
                self._passage(block)
                read_compose(parsed(textwrap.dedent(block.text), block.place) or {}, block.place, self.reader)

    def _passage(self, block: Block) -> "_Passage":
        self._passages += 1
        if self._passages > _MOST_PASSAGES:
            raise ImportRefused(
                f"{block.place}: over {_MOST_PASSAGES} blocks of commands. Keep only those that you need."
            )
        return _Passage(block, self.reader, self._seen)

    def _keep_files(self, block: Block) -> None:
        if block.is_yaml:
            title = block.titles[-1].text if block.titles else ""
            comment = block.lines[0] if block.lines[0].lstrip().startswith("#") else ""
            for name in _FILE_NAME.findall(f"{title} {block.lead} {comment}")[-1:]:
                self._keep_file(name, block.text)
        for command, _, text in _HERE_DOCUMENT.findall(block.text) if block.text.count("<<") < 50 else ():
            for name in _FILE_NAME.findall(command)[:1]:
                self._keep_file(name, text)

    def _keep_file(self, name: str, text: str) -> None:
        # Of two files with one name, neither is known to be meant.
        text = textwrap.dedent(text)
        self.found.files[name] = text if self.found.files.get(name, text) == text else ""


def _parts(
    block: Block, found: Iterable[Statement], is_prose: bool
) -> Iterator[tuple[Block, list[Statement]]]:
    """Where there are no fences, a sentence ends the commands before it. So does the start of a script."""
    parts: list[tuple[Block, list[Statement]]] = [(block, [])]
    for statement in found:
        if statement.kind in ("shell", "comment"):
            parts[-1][1].append(statement)
        elif statement.kind == "shebang" or (is_prose and is_sentence(statement.text)):
            lead = statement.text if statement.kind == "prose" else parts[-1][0].lead
            parts.append((Block(statement.place, block.titles, lead, block.language), []))
    return (part for part in parts if any(statement.kind == "shell" for statement in part[1]))


class _Passage:
    """Commands with no prose between them. They may still be several alternatives."""

    def __init__(self, block: Block, reader: Reader, seen: dict[str, set[str]]) -> None:
        self.block, self.reader, self.found, self._seen = block, reader, reader.found, seen
        reader.block, reader.captions, reader.conditions = block, (), Conditions()
        self._first_line, self._rays = block.place.line, len(self.found.rays)
        self._has_launched = self._is_consumed = self._follows_exports = False
        self._last: Command | None = None
        self._begin_launch()

    def read(self, own: list[Statement]) -> None:
        for statement in own:
            if statement.kind == "shell":
                self._run(statement)
            elif not re.search(r"=|\bvllm serve", statement.text):
                self._caption(statement.text)
        self._keep_setup()

    def _caption(self, comment: str) -> None:
        last, reader = self._last, self.reader
        # The first comment names what follows, and the last one the command itself.
        reader.captions = (
            *([] if last and reader.captions is last.captions else reader.captions[:1]),
            comment,
        )
        if last is None:
            self._follows_exports = False
            return
        # Exports that stand right above a command are its own. Those above its comment are for all.
        had_its_own = self._follows_exports and not last.in_background
        if had_its_own or says_instead(comment) or not hardware_in(comment).fits(last.label):
            self._begin_launch()

    def _run(self, statement: Statement) -> None:
        found, is_export = self.found, statement.text.lstrip().startswith("export ")
        if self._last and not self._last.in_background and is_export:
            # The server before this never returns, so the two are not one script.
            self._begin_launch()
        self._follows_exports |= is_export
        before, others = set(found.serves), len(found.others)
        self.reader.read_statement(statement.text, statement.place, self.reader.top)
        if len(found.serves) + len(found.containers) + len(found.rays) > _MOST_COMMANDS:
            raise ImportRefused(
                f"{statement.place}: over {_MOST_COMMANDS} commands launch. Keep those that you need."
            )
        programs = [words[0].rpartition("/")[2] for _, words in found.others[others:]]
        if self.block.language is not None and any(map(_CONSUMER.fullmatch, programs)):
            self._is_consumed |= self.reader.top.exported != self._exported
        for command in (command for command in found.serves if command not in before):
            command.lines = range(self._first_line, statement.last_line + 1)
            self._last, self._has_launched, self._first_line = command, True, statement.last_line + 1

    def _begin_launch(self) -> None:
        reader, variables = self.reader, self.reader.top.variables
        self._last, self._follows_exports = None, False
        for name, value in variables.values.items():
            self._seen[name].add(value)
        label = self.block.hardware.refined(hardware_in(" ".join(reader.captions[-1:])))
        reader.setups = setups_for(self.block, label, self.found, reader.options.wanted)
        self._values = {name: value for one in reader.setups for name, value in one.values.items()}
        self._exported = {name: value for one in reader.setups for name, value in one.exported.items()}
        # What a script's first lines name serves all of its commands.
        helpers = {
            n: v for n, v in variables.values.items() if self._has_launched and not SEARCH_PATH.match(n)
        }
        variables.values, reader.top.exported = self._values | helpers, dict(self._exported)
        sole = ((name, values) for name, values in self._seen.items() if len(values) == 1)
        variables.elsewhere = {name: min(values) for name, values in sole if not SEARCH_PATH.match(name)}

    def _keep_setup(self) -> None:
        top, found = self.reader.top, self.found
        values = {name: one for name, one in top.variables.values.items() if self._values.get(name) != one}
        exported = {name: one for name, one in top.exported.items() if self._exported.get(name) != one}
        if (values or exported) and not self._has_launched and len(found.rays) == self._rays:
            found.setups.append(Setup(self.block, values, exported, len(found.serves), self._is_consumed))
