"""Seeded random changes, half of them bad and some interrupted.

After each, the old or the new service must answer, and `status` must tell which.
"""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, permutations

from lab import tools
from lab.configs import Json, emulated_config, hosts, plan_of
from lab.deployment import PULUMI, UP, Deployment, eventually, output_of
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.contract.container import DIGEST_VARIABLE
from vllm_cluster.plan import Node, Plan

from .figures import Figure
from .rig import STACK, Rig, rig

SEED = 14
KINDS = ("flag", "variable", "image", "mount", "model", "port", "key", "hosts")
_IMAGES = ("vllm-cluster-lab:cpu", "vllm-cluster-lab:other")
_MODELS = ("/models/small", "/srv/other")
_FAULTS: tuple[Json, ...] = (
    {"serve": {"env": {"LAB_FAIL_START": "crash"}}},
    {"serve": {"env": {"LAB_FAIL_START": "oom"}}},
    {"serve": {"env": {"LAB_FAIL_START": "stall"}, "timeouts": {"stall": 5}}},
)
# Resources in the order in which `up` reaches them.
_MOMENTS = ("preflight", "handover", "container", "stage", "endpoint", "endpoint")


class Lost(Exception):
    """The promise did not hold."""


@dataclass(frozen=True)
class Stack:
    config: Json
    key: str | None = None

    @property
    def plan(self) -> Plan:
        return plan_of(self.config, STACK, api_key=self.key is not None)


@dataclass(frozen=True)
class Change:
    kind: str
    bad: bool
    interruption: signal.Signals | None = None


def measure(quick: bool) -> list[Figure]:
    count = 8 if quick else 48
    survived = soak(list(draw(count)))
    method = f"seed {SEED}; half of them bad, a third interrupted"
    return [Figure("random changes survived", survived, count, "all", survived == count, "changes", method)]


def draw(count: int, seed: int = SEED) -> Iterator[Change]:
    """Each kind comes once before any comes again."""
    chance = random.Random(seed)
    kinds: list[str] = []
    # Good and bad changes alternate, and this order gives each sort both signals.
    signals = cycle([signal.SIGKILL, signal.SIGINT, signal.SIGINT, signal.SIGKILL])
    for number in range(count):
        kinds = kinds or chance.sample(KINDS, len(KINDS))
        interruption = next(signals) if number % 3 == 1 else None
        yield Change(kinds.pop(), bad=number % 2 == 0, interruption=interruption)


def soak(changes: list[Change], seed: int = SEED) -> int:
    """How many were survived. It ends at the first that is not, and says why on stderr."""
    with rig(emulated_config(2, start_seconds=0.3)) as cluster:
        operator = _Operator(cluster, random.Random(seed))
        for number, change in enumerate(changes):
            try:
                print(f"{change}: {operator.make(change)}", file=sys.stderr, flush=True)
            except (Lost, TimeoutError) as problem:
                print(f"{change}: {problem}\n{operator.said}", file=sys.stderr)
                return number
    return len(changes)


class _Operator:
    def __init__(self, cluster: Rig, chance: random.Random) -> None:
        self._cluster, self._lab, self._chance = cluster, cluster.lab, chance
        self.said = ""
        """By the last `up`."""
        archive = self._lab.build_image(_IMAGES[1], "other")
        for host in self._lab.hosts:
            self._lab.load_image(host, archive)
            self._lab.on(host, f"mkdir -p /srv/data && cp -a {_MODELS[0]} {_MODELS[1]}")
        self._serving = Stack(merge_patch(cluster.config, {"hosts": hosts(1), "serve": {"parallel": None}}))
        self._converge(self._serving)

    def make(self, change: Change) -> str:
        old = self._serving
        new = self._edited(old, change.kind)
        if change.bad:
            new = replace(new, config=merge_patch(new.config, self._chance.choice(_FAULTS)))
        self._write(new)
        succeeded = self._interrupted_up(change, old, new) if change.interruption else self._up()
        if succeeded == change.bad and (succeeded or not change.interruption):
            raise Lost(f"`up` {'succeeded' if succeeded else 'failed'}")
        # A rotated key is no part of a revision, so it may outlast a rollback.
        rotated = [replace(old, key=new.key)] if old.key and new.key else []
        possible = [new] if succeeded else [old, *rotated, *([] if change.bad else [new])]
        self._serving = self._await_one_of(possible)
        outcome = f"the {'new' if self._serving is new else 'old'} service answers"
        # Otherwise the next change comes on top of the failed one.
        if not succeeded and (change.interruption or self._chance.random() < 0.5):
            wanted = old if change.bad else self._chance.choice([old, new])
            self._converge(wanted)
            outcome += f", and the {'new' if wanted is new else 'old'} stack file converges"
        return outcome

    def _edited(self, stack: Stack, kind: str) -> Stack:
        config, number = stack.config, self._chance.randrange(1, 1000)
        if kind == "key":
            return replace(stack, key=None if stack.key and number % 3 == 0 else f"sk-soak-{number:010}")
        groups = [list(group) for size in (1, 2) for group in permutations(hosts(2), size)]
        group = self._chance.choice([one for one in groups if one != config["hosts"]])
        patches: dict[str, Json] = {
            "flag": {"serve": {"args": {"max-num-seqs": number}}},
            "variable": {"serve": {"env": {"SOAK": number}}},
            "image": {"container": {"image": _IMAGES[config["container"]["image"] == _IMAGES[0]]}},
            "mount": {"container": {"mounts": [f"/srv/data:/data{number}"]}},
            "model": {"model": {"path": _MODELS[config["model"]["path"] == _MODELS[0]]}},
            "port": {"serve": {"port": 8000 + number}},
            "hosts": {"hosts": group, "serve": {"parallel": {"data": len(group)}}},
        }
        return replace(stack, config=merge_patch(config, patches[kind]))

    def _write(self, stack: Stack) -> None:
        self._cluster.replace_config(stack.config)
        if stack.key != self._cluster.api_key:
            edit = ["set", "--secret", "apiKey", stack.key] if stack.key else ["rm", "apiKey"]
            self._cluster.pulumi("config", *edit)
            self._cluster.api_key = stack.key

    def _up(self) -> bool:
        def ended() -> subprocess.CompletedProcess[str] | None:
            done = self._lab.run(UP, timeout=900)
            self.said = output_of(done)
            # What is left of a killed run keeps its lease for a moment.
            return None if "is changing this cluster" in self.said else done

        done = eventually(ended, 150, every=3)
        return bool(done and done.returncode == 0)

    def _interrupted_up(self, change: Change, old: Stack, new: Stack) -> bool:
        number = change.interruption or signal.SIGINT
        containers = [[node.container for node in stack.plan.nodes] for stack in (old, new)]
        # An older Pulumi corrupts its own state if it is killed while it replaces a resource.
        if tools.cli_version() < (3, 131) and containers[0] != containers[1]:
            number = signal.SIGINT
        later, delay = _MOMENTS[self._chance.randrange(len(_MOMENTS)) :], self._chance.uniform(0, 1.5)
        pipes: Json = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # A job in the background inherits an ignored SIGINT.
        with self._lab.popen(["env", "--default-signal=INT", *UP], start_new_session=True, **pipes) as up:
            assert up.stdout
            self.said = ""
            for line in up.stdout:
                self.said += line
                if re.search(rf"-({'|'.join(later)})\S* (creating|updating|replacing)", line):
                    time.sleep(delay)
                    os.killpg(up.pid, number)
                    break
            if number == signal.SIGINT:
                self.said += up.stdout.read()
        if number == signal.SIGKILL:
            # As docs/operations.md tells an operator to.
            self._lab.run(["find", ".pulumi", "-name", "*.attrs", "-empty", "-delete"], check=True)
            self._lab.run([*PULUMI, "cancel", "--yes"])
        return up.returncode == 0

    def _converge(self, stack: Stack) -> None:
        self._write(stack)
        if not self._up():
            raise Lost("one `up` did not converge")
        self._serving = self._await_one_of([stack])
        names = [node.name for node in stack.plan.nodes]
        if strays := [host for host in self._lab.hosts if host not in names and self._engines(host)]:
            raise Lost(f"an engine still runs on {strays[0]}")

    def _await_one_of(self, possible: list[Stack]) -> Stack:
        def told_and_true() -> Stack | None:
            status = json.loads(self._status("--json"))
            return next((stack for stack in possible if _tells(status, stack) and self._answers(stack)), None)

        stack = eventually(told_and_true, 240, every=1, explain=self._status)
        assert stack
        return stack

    def _status(self, *options: str) -> str:
        done = self._lab.run(["vllm-cluster", "status", *options])
        if "Traceback" in done.stderr:
            raise Lost(done.stderr)
        return done.stdout

    def _answers(self, stack: Stack) -> bool:
        """Judged by the hosts' processes and by requests, so by nothing that the product says."""
        client = _Client(self._cluster, stack)
        stranger = _Client(self._cluster, replace(stack, key=None))
        runs = all(any(_is_of(node, *one) for one in self._engines(node.name)) for node in stack.plan.nodes)
        return runs and client.every_rank_answers() and bool(stranger.ask()) == (stack.key is None)

    def _engines(self, host: str) -> list[tuple[list[str], list[str]]]:
        """Each one's words, and the variables of it and of its supervisor."""

        def read(pid: str, *names: str) -> list[str]:
            paths = [f"/proc/{pid}/{name}" for name in names]
            return self._lab.on(host, ["cat", *paths], check=False).stdout.split("\0")

        def parent(pid: str) -> str:
            return self._lab.on(host, ["ps", "-o", "ppid=", pid], check=False).stdout.strip()

        return [
            (read(pid, "cmdline"), read(pid, "environ") + read(parent(pid), "environ"))
            for pid in self._cluster.pids(host, "vllm serve")
        ]


class _Client(Deployment):
    def __init__(self, cluster: Rig, stack: Stack) -> None:
        super().__init__(cluster.lab, stack.config)
        self.api_key = stack.key


def _tells(status: Json, stack: Stack) -> bool:
    plan = stack.plan
    told = [status[name] for name in ("phase", "revision", "url", "model", "needs_api_key")]
    true = ["serving", plan.revision, plan.url, plan.spec.model.served_name, stack.key is not None]
    return told == true and [node["name"] for node in status["nodes"]] == [node.name for node in plan.nodes]


def _is_of(node: Node, words: list[str], variables: list[str]) -> bool:
    planned = [f"{name}={value}" for name, value in node.env.items() if value != "<auto>"]
    planned.append(f"{DIGEST_VARIABLE}={node.container.digest}")
    return set(node.argv[1:]) <= set(words) and set(planned) <= set(variables)
