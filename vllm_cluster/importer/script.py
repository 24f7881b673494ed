"""Follows a shell script on paper, through ssh, Docker and `bash -c`, to the commands that launch."""

import posixpath
import re
from dataclasses import dataclass, field, replace

from . import docker_run
from .found import Container, Found, Launch
from .notes import ImportRefused, Notes, Place
from .serve_flags import is_prose, read_flags
from .side_commands import note_side_command, unwrapped
from .statements import SHEBANG, statements
from .words import ARGUMENTS, UNKNOWN, Variables, commands

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_SSH_OPTIONS_WITH_VALUE = re.compile(r"-[bcDEeFIiJLlmOopQRSWw]")
_SHELLS = ("bash", "sh", "zsh", "dash")
_DEEPEST = 12


@dataclass
class Shell:
    variables: Variables
    exported: dict[str, str] = field(default_factory=dict)
    container: Container | None = None
    login: str | None = None
    depth: int = 0

    def inner(self, env: dict[str, str]) -> "Shell":
        return replace(self, variables=self.variables.child(env), exported=dict(env), depth=self.depth + 1)


class Reader:
    def __init__(self, variables: Variables, found: Found, notes: Notes) -> None:
        self.found, self.notes = found, notes
        self.top = Shell(variables)
        self._exports_served = False
        self._conditions = 0
        self._awaiting_arguments: tuple[list[str], Launch] | None = None

    def read_file(self, text: str, file: str) -> None:
        self._new_script()
        self.read(text, Place(file), self.top)

    def read(self, text: str, place: Place, shell: Shell) -> None:
        if shell.depth > _DEEPEST:
            raise ImportRefused(f"{place}: commands nest deeper than {_DEEPEST} levels. Flatten them.")
        # What an outer shell left open, an inner one may know.
        text = text.replace(UNKNOWN, "$")
        for here, statement in statements(text, place, self.notes, nested=shell is not self.top):
            if statement == SHEBANG:
                self._new_script()
            for command in commands(statement):
                self.run(shell.variables.words(command), here, shell)

    def run(self, words: list[str], place: Place, shell: Shell) -> None:
        if words[:1] in (["if"], ["case"], ["fi"], ["esac"]):
            self._conditions = max(0, self._conditions + (1 if words[0] in ("if", "case") else -1))
        words, env = unwrapped(words)
        program, arguments = posixpath.basename(words[0]) if words else "", words[1:]
        if not words or program in ("export", "declare", "readonly", "local"):
            self._assign(env + arguments, program == "export" or "-x" in arguments, place, shell)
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
            self.read(script, place, shell.inner(shell.exported))
        elif program == "ray" and arguments[:1] == ["start"]:
            self.found.rays.append(self._launch(arguments[1:], place, shell))
        elif (served := _serve_arguments(program, arguments)) is not None:
            self.serve(served, place, shell)
        elif program == "run_cluster.sh" and len(arguments) >= 4:
            self._run_cluster(arguments, place, shell)
        elif program.endswith(".sh") and any(word.startswith("--") for word in arguments):
            self._script_with_flags(program, arguments, place, shell)
        else:
            note_side_command(words, place, self.notes)

    def serve(self, words: list[str], place: Place, shell: Shell) -> None:
        if is_prose(words):
            return
        launch = (
            self._launch(words, place, shell) if words != [ARGUMENTS] else Launch(place, {}, {}, None, None)
        )
        launch.env = shell.exported | launch.env
        self.found.serves.append(launch)
        self._exports_served = True
        if ARGUMENTS in words:
            self._awaiting_arguments = (words, launch)

    def start(self, container: Container, command: list[str], shell: Shell) -> None:
        """A `docker run`, or a service of a Compose file."""
        container.login = shell.login
        self.found.containers.append(container)
        inside = replace(shell.inner(container.env), container=container)
        if entrypoint := container.value("entrypoint"):
            command = [entrypoint, *command]
        elif command and container.runs_engine and _is_for_entrypoint(command[0]):
            command = ["vllm", "serve", *command[command[0] == "serve" :]]
        self._enter(command, container.place, shell, inside)

    def _enter(self, command: list[str], place: Place, outside: Shell, inside: Shell) -> None:
        served = len(self.found.serves)
        self.run(command, place, inside)
        for launch in self.found.serves[served:]:
            if lost := [n for n in outside.exported if n not in {*launch.env, *self.found.used_variables}]:
                self.notes.add("left out", f"{', '.join(lost)}: exported outside the container", place)

    def _new_script(self) -> None:
        """One node's script must not lend its variables to the next node's."""
        self._conditions = 0
        if self._exports_served:
            self.top.exported, self._exports_served = {}, False

    def _assign(self, words: list[str], export: bool, place: Place, shell: Shell) -> None:
        for word in words:
            name, values = word, shell.variables.values
            if match := _ASSIGNMENT.fullmatch(word):
                name = match[1]
                values[name] = f"{values.get(name, '')} {match[3].strip()}" if match[2] else match[3]
                if self._conditions:
                    self.notes.add(
                        "check", f"{name} is set under a condition. Its last value was taken", place
                    )
            if (export or name in shell.exported) and (value := shell.variables.get(name)) is not None:
                shell.exported[name] = value

    def _launch(self, words: list[str], place: Place, shell: Shell) -> Launch:
        flags, env = read_flags(words, place, self.notes)
        # An article enters its container in prose, or with an interactive `docker exec`.
        latest = next((one for one in reversed(self.found.containers) if one.runs_engine), None)
        return Launch(place, flags, shell.exported | env, shell.container or latest, shell.login)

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
            return
        container, command = docker_run.parse(words[1:], place, shell.variables.lookup)
        if words[0] != "exec":
            if container.options:
                self.start(container, command, shell)
            return
        named = [one for one in self.found.containers if one.value("name") == container.image]
        target = next(reversed([one for one in named if one.login == shell.login] or named), None)
        inside = shell.inner((target.env if target else {}) | container.env)
        self._enter(command, place, shell, replace(inside, container=target))

    def _run_cluster(self, words: list[str], place: Place, shell: Shell) -> None:
        """vLLM's own example script: IMAGE HEAD_ADDRESS --head|--worker HF_HOME [docker options]."""
        image, head, role, cache, *options = words
        ray = ["--head"] if role == "--head" else [f"--address={head}:6379"]
        options += ["--gpus", "all", "--network", "host", "-v", f"{cache}:/root/.cache/huggingface"]
        self._docker(["run", *options, image, "ray", "start", *ray], place, shell)

    def _script_with_flags(self, script: str, words: list[str], place: Place, shell: Shell) -> None:
        """A script that ends in `vllm serve "$@"` gets its flags from whoever calls it."""
        if self._awaiting_arguments:
            template, launch = self._awaiting_arguments
            self.found.serves = [other for other in self.found.serves if other is not launch]
            filled = [word for part in template for word in (words if part == ARGUMENTS else [part])]
            self.serve(filled, place, shell.inner(shell.exported | launch.env))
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
    return word == "serve" or word.startswith(("-", UNKNOWN)) or ("/" in word and not is_program)
