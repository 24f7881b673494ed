"""Reads a page block by block, so that each launch starts from its own variables."""

import re
import textwrap
from collections import defaultdict

from .compose import read_compose
from .conditions import Conditions
from .documents import parsed
from .found import Command, Setup
from .notes import ImportRefused, Place
from .outline import Block, blocks, hardware_in, is_sentence
from .scope import setups_for
from .script import Reader
from .statements import Statement, refuse_long, statements
from .words import SEARCH_PATH

_FILE_NAME = re.compile(r"[\w.-]+\.ya?ml\b")
_HERE_DOCUMENT = re.compile(r"(?ms)^ *cat ([^\n]*<<-? ?['\"]?(\w+)[^\n]*)\n(.*?)^\s*\2$")
_CONSUMER = re.compile(r"python[\d.]*|vllm|lm_eval|pip3?|cmake|mooncake_master|hf|huggingface-cli|modelscope")
_MOST_COMMANDS = 200
_MOST_BLOCKS_WITH_VARIABLES = 200


class Page:
    def __init__(self, reader: Reader) -> None:
        self.reader, self.found = reader, reader.found
        self._seen: dict[str, set[str]] = defaultdict(set)
        self._first_line = self._rays = 0
        self._launched = self._is_consumed = False
        self._last: Command | None = None
        self._values: dict[str, str] = {}
        self._exported: dict[str, str] = {}

    def read(self, text: str, file: str) -> None:
        refuse_long(text, Place(file))
        for block in blocks(text, file):
            self.found.blocks.append(block)
            self._keep_files(block)
            self._begin(block)
            if block.is_shell:
                self._read_shell(block, is_script=text.startswith("#!") or file.endswith(".sh"))
            elif re.search(r"(?ms)^\s*services:.*vllm", block.text):
                document = parsed(textwrap.dedent(block.text), block.place)
                read_compose(document or {}, block.place, self.reader)
            self._end(self.reader.block)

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

    def _read_shell(self, block: Block, is_script: bool) -> None:
        reader, is_text = self.reader, block.language is None and not is_script
        for statement in statements(block.text, block.place, reader.notes):
            if statement.kind == "shell":
                self._run(statement, block)
            elif statement.kind == "comment" and not re.search(r"=|\bvllm serve", statement.text):
                # The first comment names what follows, and the last one the command itself.
                reader.captions = (*reader.captions[:1], statement.text)
                if self._last and not hardware_in(statement.text).fits(self._last.label):
                    self._next_launch(block)
            elif statement.kind == "shebang" or (is_text and is_sentence(statement.text)):
                lead = statement.text if statement.kind == "prose" else block.lead
                self._end(block)
                block = Block(statement.place, block.titles, lead, block.language)
                self._begin(block)

    def _run(self, statement: Statement, block: Block) -> None:
        reader, before, others = self.reader, set(self.found.serves[-2:]), len(self.found.others)
        known = max(0, len(self.found.serves) - 2)
        if self._last and not self._last.in_background and statement.text.lstrip().startswith("export "):
            # The server before this never returns, so the two are not one script.
            self._next_launch(block)
        reader.read_statement(statement.text, statement.place, reader.top)
        if len(self.found.serves) + len(self.found.containers) + len(self.found.rays) > _MOST_COMMANDS:
            raise ImportRefused(
                f"{statement.place}: over {_MOST_COMMANDS} commands launch. Keep those that you need."
            )
        programs = [words[0].rpartition("/")[2] for _, words in self.found.others[others:]]
        self._is_consumed |= any(map(_CONSUMER.fullmatch, programs)) and bool(self._own_exports())
        started = [command for command in self.found.serves[known:] if command not in before]
        for command in started:
            command.lines = range(self._first_line, statement.last_line + 1)
            self._last, self._launched = command, True
        if started:
            reader.captions, self._first_line = (), statement.last_line + 1

    def _begin(self, block: Block) -> None:
        reader = self.reader
        reader.block, reader.captions, reader.conditions = block, (), Conditions()
        self._first_line, self._rays = block.place.line, len(self.found.rays)
        self._launched = self._is_consumed = False
        self._next_launch(block)

    def _next_launch(self, block: Block) -> None:
        reader, variables = self.reader, self.reader.top.variables
        self._last = None
        for name, value in variables.values.items():
            self._seen[name].add(value)
        label = block.hardware.refined(hardware_in(" ".join(reader.captions[-1:])))
        reader.setups = setups_for(block, label, self.found, reader.options.wanted)
        self._values = {name: value for one in reader.setups for name, value in one.values.items()}
        self._exported = {name: value for one in reader.setups for name, value in one.exported.items()}
        # What a script's first lines name serves all of its commands.
        helpers = {n: v for n, v in variables.values.items() if self._launched and not SEARCH_PATH.match(n)}
        variables.values, reader.top.exported = self._values | helpers, dict(self._exported)
        variables.elsewhere = {
            name: min(values)
            for name, values in self._seen.items()
            if len(values) == 1 and not SEARCH_PATH.match(name)
        }

    def _end(self, block: Block) -> None:
        top = self.reader.top
        values = {name: one for name, one in top.variables.values.items() if self._values.get(name) != one}
        exported = self._own_exports()
        if self._launched or len(self.found.rays) > self._rays or not (values or exported):
            return
        if len(self.found.setups) == _MOST_BLOCKS_WITH_VARIABLES:
            self.reader.notes.ask("Too many parts of the text set variables. Keep only the commands.")
            return
        is_consumed = self._is_consumed and block.language is not None
        self.found.setups.append(Setup(block, values, exported, len(self.found.serves), is_consumed))

    def _own_exports(self) -> dict[str, str]:
        return {
            name: one for name, one in self.reader.top.exported.items() if self._exported.get(name) != one
        }
