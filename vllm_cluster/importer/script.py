"""Follows a shell script on paper, through ssh, Docker and `bash -c`, to the commands that launch."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from . import docker_run
from .conditions import Conditions, decided, is_test
from .found import Command, Container, Found, Setup
from .notes import ImportRefused, Notes, Place
from .options import Options
from .outline import Block
from .serve_flags import is_fragment, is_prose, read_flags
from .side_commands import note_side_command, unwrapped
from .statements import statements
from .words import ARGUMENTS, UNKNOWN, Variables, commands

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_SSH_OPTIONS_WITH_VALUE = re.compile(r"-[bcDEeFIiJLlmOopQRSWw]")
_SHELLS = ("bash", "sh", "zsh", "dash")
_HOUSEKEEPING = re.compile(r"\s*(sudo +)?(mkdir|rm|echo|ls|chmod)\s")
_DEEPEST = 12


@dataclass
class Shell:
    variables: Variables
    exported: dict[str, str] = field(default_factory=dict)
    container: Container | None = None
    login: str | None = None
    depth: int = 0
    in_background: bool = False

    def inner(self, env: dict[str, str]) -> "Shell":
        return replace(self, variables=self.variables.child(env), exported=dict(env), depth=self.depth + 1)


class Reader:
    def __init__(self, options: Options, found: Found, notes: Notes) -> None:
        self.options, self.found, self.notes = options, found, notes
        self.top = Shell(Variables(options.values, found.used_variables))
        # Where on the page it is. page.py moves these on.
        self.block = Block(Place(""))
        self.captions: tuple[str, ...] = ()
        self.setups: tuple[Setup, ...] = ()
        self.conditions = Conditions()
        self._is_certain = True
        self._of_ray_head: dict[str, str] | None = None
        self._awaiting_arguments: tuple[list[str], Command] | None = None

    def read(self, text: str, place: Place, shell: Shell) -> None:
        if shell.depth > _DEEPEST:
            raise ImportRefused(f"{place}: commands nest deeper than {_DEEPEST} levels. Flatten them.")
        # What an outer shell left open, an inner one may know.
        for statement in statements(text.replace(UNKNOWN, "$"), place, self.notes, nested=True):
            if statement.kind == "shell":
                self.read_statement(statement.text, place, shell)

    def read_statement(self, statement: str, place: Place, shell: Shell) -> None:
        guard: bool | None = True
        served = len(self.found.serves)
        for command, operator in commands(statement):
            # Making a variable's folder, or printing it, does not make it the script's own.
            variables = shell.variables.unrecorded() if _HOUSEKEEPING.match(command) else shell.variables
            words = variables.words(re.sub(r"^\s*[\w*\"|.-]+\) ", "", command))
            self.conditions.follow(words, operator)
            if is_test(words) and operator in ("&&", "||"):
                holds = decided(words)
                guard = None if holds is None or guard is not True else holds == (operator == "&&")
                continue
            if False not in (guard, self.conditions.runs):
                self._is_certain = None not in (guard, self.conditions.runs)
                self.run(words, place, shell)
            guard = guard if operator == "&&" else True
            for started in self.found.serves[served:] if operator == "&" else ():
                started.in_background = True

    def run(self, words: list[str], place: Place, shell: Shell) -> None:
        words, env = unwrapped(words)
        program, arguments = posixpath.basename(words[0]) if words else "", words[1:]
        if not words or program in ("export", "declare", "readonly", "local"):
            self._assign(env + arguments, program == "export" or "-x" in arguments, shell)
            return
        if env:
            shell = shell.inner(shell.exported | dict(word.split("=", 1) for word in env))
        if program == "unset":
            for name in arguments:
                shell.exported.pop(name, None)
        elif program == "ssh":
            self._ssh(arguments, place, shell)
        elif program in ("docker", "podman", "nerdctl"):
            self._docker(arguments[1:] if arguments[:1] == ["container"] else arguments, place, shell)
        elif program in _SHELLS:
            self._shell(arguments, place, shell)
        elif program in ("eval", "tmux"):
            script = " ".join(arguments) if program == "eval" else max(arguments, key=len, default="")
            self.read(script, place, replace(shell.inner(shell.exported), in_background=program == "tmux"))
        elif program == "ray" and arguments[:1] == ["start"]:
            self._ray(arguments[1:], place, shell)
        elif (served := _serve_arguments(program, arguments)) is not None:
            self.serve(served, place, shell)
        elif program == "run_cluster.sh" and len(arguments) >= 4:
            self._run_cluster(arguments, place, shell)
        elif program.endswith(".sh") and any(word.startswith("--") for word in arguments):
            self._script_with_flags(program, arguments, place, shell)
        else:
            self.found.others.append((self.block, words))
            note_side_command(words, place, self.notes)

    def serve(self, words: list[str], place: Place, shell: Shell) -> None:
        fragment = is_fragment(words)
        if is_prose(words) and not fragment:
            return
        command = self._command([] if words == [ARGUMENTS] else words, place, shell)
        command.is_fragment = fragment
        self.found.serves.append(command)
        if ARGUMENTS in words:
            self._awaiting_arguments = (words, command)

    def start(self, container: Container, command: list[str], shell: Shell) -> None:
        """A `docker run`, or a service of a Compose file."""
        container.login, container.block = shell.login, self.block
        self.found.containers.append(container)
        detached = shell.in_background or bool(container.value("detach"))
        inside = replace(shell.inner(container.env), container=container, in_background=detached)
        if entrypoint := container.value("entrypoint"):
            command = [entrypoint, *command]
        elif command and container.runs_engine and _is_for_entrypoint(command[0]):
            command = ["vllm", "serve", *command[command[0] == "serve" :]]
        rays = len(self.found.rays)
        container.is_idle = not self._enter(command, container.place, shell, inside)
        if container.is_idle and container.runs_engine and shell is self.top and len(self.found.rays) == rays:
            # The next commands are typed in the container, which the host's variables do not reach.
            self._note_lost(shell.exported, container.env, container.place)
            shell.exported = {}

    def _enter(self, command: list[str], place: Place, outside: Shell, inside: Shell) -> list[Command]:
        before = self.found.serves[-1:]
        self.run(command, place, inside)
        started = [one for one in self.found.serves[-1:] if one not in before]
        for one in started:
            self._note_lost(outside.exported, one.env, place)
        return started

    def _note_lost(self, outside: dict[str, str], inside: dict[str, str], place: Place) -> None:
        if lost := [name for name in outside if name not in {*inside, *self.found.used_variables}]:
            self.notes.add("left out", f"{', '.join(lost)}: exported outside the container", place)

    def _assign(self, words: list[str], export: bool, shell: Shell) -> None:
        for word in words:
            name, values = word, shell.variables.values
            if match := _ASSIGNMENT.fullmatch(word):
                name = match[1]
                value = f"{values.get(name, '')} {match[3].strip()}" if match[2] else match[3]
                values[name] = value if self._is_certain else f"{UNKNOWN}{{{name}}}"
            if (export or name in shell.exported) and (known := shell.variables.get(name)) is not None:
                shell.exported[name] = known

    def _command(self, words: list[str], place: Place, shell: Shell) -> Command:
        flags, env = read_flags(words, place, self.notes, self.options.values)
        return Command(
            place,
            flags,
            shell.exported | env,
            shell.container,
            shell.login,
            self.block,
            self.captions,
            in_background=shell.in_background,
            setups=self.setups,
        )

    def _ray(self, words: list[str], place: Place, shell: Shell) -> None:
        self.found.rays.append(ray := self._command(words, place, shell))
        if ray.flags.get("head"):
            self._of_ray_head = dict(shell.exported)
        elif shell is self.top and self._of_ray_head is not None:
            # A worker's lines stand between those of the head.
            shell.exported = dict(self._of_ray_head)

    def _ssh(self, words: list[str], place: Place, shell: Shell) -> None:
        while words and words[0].startswith("-"):
            words = words[2 if _SSH_OPTIONS_WITH_VALUE.fullmatch(words[0]) else 1 :]
        if len(words) > 1:
            self.read(" ".join(words[1:]), place, replace(shell.inner({}), login=words[0], container=None))

    def _shell(self, words: list[str], place: Place, shell: Shell) -> None:
        options = next((index for index, word in enumerate(words) if not word.startswith("-")), len(words))
        if words[options:] and any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words[:options]):
            self.read(words[options], place, shell.inner(shell.exported))
        else:
            self.run(words[options:], place, shell)

    def _docker(self, words: list[str], place: Place, shell: Shell) -> None:
        if words[:1] not in (["run"], ["create"], ["exec"]):
            self.found.others.append((self.block, ["docker", *words]))
            return
        container, command = docker_run.parse(words[1:], place, shell.variables.lookup)
        if words[0] != "exec":
            if container.options:
                self.start(container, command, shell)
            return
        named = [one for one in self.found.containers if one.value("name") == container.image]
        named = [one for one in named if one.login == shell.login] or named
        # Alternatives often share a name. Which of them is meant is settled later.
        target = named[-1] if len({one.image for one in named}) == 1 else None
        inside = shell.inner((target.env if target else {}) | container.env)
        detached = bool(container.value("detach"))
        self._enter(command, place, shell, replace(inside, container=target, in_background=detached))

    def _run_cluster(self, words: list[str], place: Place, shell: Shell) -> None:
        """vLLM's own example script: IMAGE HEAD_ADDRESS --head|--worker HF_HOME [docker options]."""
        image, head, role, cache, *options = words
        ray = ["--head"] if role == "--head" else [f"--address={head}:6379"]
        options += ["--gpus", "all", "--network", "host", "-v", f"{cache}:/root/.cache/huggingface"]
        self._docker(["run", *options, image, "ray", "start", *ray], place, shell)

    def _script_with_flags(self, script: str, words: list[str], place: Place, shell: Shell) -> None:
        """A script that ends in `vllm serve "$@"` gets its flags from whoever calls it."""
        if self._awaiting_arguments:
            template, waiting = self._awaiting_arguments
            self.found.serves = [other for other in self.found.serves if other is not waiting]
            filled = [word for part in template for word in (words if part == ARGUMENTS else [part])]
            self.serve(filled, place, shell.inner(shell.exported | waiting.env))
        else:
            self.notes.add("left out", f"{script}. If it starts vLLM, name it before this file", place)


def _serve_arguments(program: str, arguments: list[str]) -> list[str] | None:
    if program == "vllm" and arguments[:1] == ["serve"]:
        return arguments[1:]
    if program.startswith("python"):
        for index, word in enumerate(arguments[:3]):
            if re.fullmatch(r"vllm\.entrypoints\.(openai\.api_server|api_server|cli\.main)", word):
                rest = arguments[index + 1 :]
                return rest[1:] if rest[:1] == ["serve"] else rest
    return None


def _is_for_entrypoint(word: str) -> bool:
    """vLLM's own image starts the server itself, so its command is the model or a flag."""
    is_program = re.search(r"(^|/)s?bin/|\.(sh|py)$", word)
    return word == "serve" or word.startswith(("-", UNKNOWN, "...")) or ("/" in word and not is_program)
