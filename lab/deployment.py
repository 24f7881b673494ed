"""A stack in a running lab, driven the way an operator would."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from lab.commands import Argv, Result
from lab.configs import Json, stack_config, stack_plan_of, write_stack
from lab.session import Lab
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.plan import Node, Plan, StackPlan

PULUMI = ["pulumi", "--non-interactive", "--color", "never"]
UP = [*PULUMI, "up", "--yes", "--skip-preview"]

Value = TypeVar("Value")
Kind = TypeVar("Kind", bound="Deployment")


def eventually(
    condition: Callable[[], Value], seconds: float = 90, every: float = 0.25, explain: Callable[[], str] = str
) -> Value:
    """Poll until it holds. The limit only keeps a broken run from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"It did not come true in {seconds:g} s.\n{explain()}".strip())
        time.sleep(every)
    return result


def output_of(done: Result) -> str:
    return done.stdout + done.stderr


class Deployment:
    def __init__(self, lab: Lab, config: Json, stack: str | None = None) -> None:
        self.lab = lab
        self.config = config
        self.stack = stack or lab.stack
        self.api_key: str | None = None

    @property
    def stack_plan(self) -> StackPlan:
        return stack_plan_of(self.config, self.stack, api_key=self.api_key is not None)

    @property
    def plan(self) -> Plan:
        """The first group's."""
        return self.stack_plan.groups[0]

    def node(self, host: str) -> Node:
        return next(node for plan in self.stack_plan.groups for node in plan.nodes if node.name == host)

    def configure(self, **sections: Any) -> None:
        self.replace_config(merge_patch(self.config, sections))

    def replace_config(self, config: Json) -> None:
        self.config = config
        write_stack(self.lab.project, self.stack, config)

    @contextmanager
    def configured(self, **sections: Any) -> Iterator[None]:
        """Changes the stack file, and puts it back afterwards."""
        before = self.config
        self.configure(**sections)
        try:
            yield
        finally:
            self.replace_config(before)

    def pulumi(self, *arguments: str) -> str:
        return self._succeeds([*PULUMI, *arguments, "--stack", self.stack])

    def up(self) -> str:
        return self._succeeds([*UP, "--stack", self.stack])

    def curl_argv(
        self,
        prompt: str = "What is the capital of France?",
        seconds: int = 10,
        rank: int | None = None,
        tokens: int = 8,
    ) -> list[str]:
        plan = self.plan
        body = {
            "model": plan.spec.model.served_name,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": tokens,
            "temperature": 0,
        }
        headers = ["Content-Type: application/json"]
        headers += [f"Authorization: Bearer {self.api_key}"] if self.api_key else []
        headers += [f"X-data-parallel-rank: {rank}"] if rank is not None else []
        url = f"{self.stack_plan.url}/chat/completions"
        argv = ["curl", "-sfk", "-m", str(seconds), url, "-d", json.dumps(body)]
        return argv + [word for header in headers for word in ("-H", header)]

    def ask(self, *arguments: Any, **options: Any) -> str:
        """The answer's text, or "" if none came."""
        done = self.lab.run(self.curl_argv(*arguments, **options))
        return json.loads(done.stdout)["choices"][0]["message"]["content"] if done.returncode == 0 else ""

    def every_rank_answers(self) -> bool:
        return all(self.ask(rank=rank) for rank in range(self.plan.spec.serve.parallel.data))

    def file(self, host: str, name: str) -> Path:
        """A file of the agent's folder."""
        return self.lab.path(host, f"{self.node(host).folder}/{name}")

    def group(self) -> Json:
        """What the head's supervisor says of the group, or nothing while it boots."""
        head = self.plan.head
        try:
            return dict(
                json.loads(self.lab.path(head.name, f"{head.folder}/status.json").read_text())["group"]
            )
        except (OSError, ValueError, TypeError):
            return {}

    def phase(self) -> str | None:
        return self.group().get("phase")

    def starts(self, host: str = "head") -> list[Json]:
        """Every start of the emulated engine on a host."""
        path = self.lab.path(host, "/etc/lab/engine-starts.jsonl")
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def await_serving(self, starts: int) -> None:
        """Wait until the head's engine has started that many times, and the group says that it serves."""
        head = self.plan.head.name
        eventually(lambda: len(self.starts(head)) >= starts and self.phase() == "serving", 120)

    def pids(self, host: str, pattern: str) -> list[str]:
        """Processes of a lab host whose command line holds the pattern."""
        listing = self.lab.on(host, ["ps", "-eo", "pid=,args="]).stdout.splitlines()
        return [line.split()[0] for line in listing if pattern in line]

    def kill_engine(self, host: str) -> None:
        program = "vllm serve" if self.node(host).argv else "ray start"
        self.lab.on(host, ["kill", "-9", *self.pids(host, program)[:1]])

    def kill_container(self, host: str) -> None:
        self.lab.on(host, ["kill", "-9", *self.pids(host, ".pyz supervise")])

    def power_cycle(self, *hosts: str) -> None:
        """All lose power, and then boot in this order."""
        for host in hosts:
            self.lab.crash(host)
        for host in hosts:
            self.lab.boot(host)

    def _succeeds(self, argv: Argv) -> str:
        return output_of(self.lab.run(argv, check=True, timeout=900))


@contextmanager
def deployed(
    kind: type[Kind], config: Json | str, folder: Path, stack: str, **options: Any
) -> Iterator[Kind]:
    """Boots the hosts for `config`: the keys of `stack`, or the name of a shipped stack to use unedited.

    `options` are those of `Lab.up`. Nothing serves until `up`.
    """
    source = config if isinstance(config, str) else write_stack(folder, stack, config)
    with Lab.up(source, directory=folder / "lab", **options) as lab:
        yield kind(lab, stack_config(config) if isinstance(config, str) else config)
