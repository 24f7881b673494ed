"""A stack in a lab, with the stopwatches that the benchmarks share."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from lab import Lab
from lab.paths import CHECKOUT
from vllm_cluster.agent.patches import merge_patch
from vllm_cluster.plan import Plan, build_plan, cluster_id
from vllm_cluster.spec import PROJECT, parse_spec

Json = dict[str, Any]
UP = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive"]
STACK = "bench"
_CLIENT = Path(__file__).with_name("client.py")


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def wait_for(condition: Callable[[], object], seconds: float = 300, every: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing came of {seconds} s of waiting")
        time.sleep(every)


def emulated_config(count: int = 2) -> Json:
    """One replica on each CPU host. The emulated engine starts in 2 s."""
    names = ["head", "worker", *(f"worker{index}" for index in range(2, count))]
    return {
        "platform": "cpu",
        "ssh": {"user": "root"},
        "hosts": [
            {"name": name, "address": f"192.0.2.{11 + index}"} for index, name in enumerate(names[:count])
        ],
        "container": {"image": "vllm-cluster-lab:cpu"},
        "model": {"path": "/models/small"},
        "serve": {"parallel": {"data": count}},
    }


def shipped_config(name: str) -> Json:
    entries = yaml.safe_load((CHECKOUT / f"Pulumi.{name}.yaml").read_text())["config"]
    return {key.partition(":")[2]: value for key, value in entries.items()}


@dataclass
class Traffic:
    """One request after another, each recorded with the time at which it ended."""

    answers: list[tuple[float, bool]] = field(default_factory=list)

    @property
    def lost(self) -> int:
        return sum(not answered for _, answered in self.answers)

    @property
    def outage(self) -> float:
        times = [when for when, answered in self.answers if answered]
        return max(later - earlier for earlier, later in pairwise(times))


class Rig:
    def __init__(self, lab: Lab, config: Json) -> None:
        self.lab, self.config = lab, config

    @property
    def plan(self) -> Plan:
        return build_plan(parse_spec(self.config), cluster_id(PROJECT, STACK))

    def configure(self, **sections: Any) -> None:
        self.config = merge_patch(self.config, sections)
        _write_stack(self.lab.project, self.config)

    def up(self) -> None:
        self.lab.run(UP, check=True, timeout=900)

    def destroy(self) -> None:
        self.lab.run(["pulumi", "destroy", "--yes", "--skip-preview"], check=True)

    def client(self, verb: str, *arguments: object) -> list[str]:
        plan = self.plan
        return [
            "python",
            "-S",
            str(_CLIENT),
            verb,
            plan.url,
            plan.spec.model.served_name,
            *map(str, arguments),
        ]

    def ask(self) -> bool:
        return self.lab.run(self.client("ask", self.plan.spec.serve.parallel.data)).returncode == 0

    def until_answer(self) -> float:
        return timed(lambda: self.lab.run(self.client("wait"), check=True, timeout=900))

    @contextmanager
    def traffic(self) -> Iterator[Traffic]:
        traffic = Traffic()
        pipes: Json = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        client = self.lab.popen(self.client("traffic"), **pipes)
        time.sleep(1)
        yield traffic
        time.sleep(1)
        traffic.answers = json.loads(client.communicate()[0])

    def pids(self, host: str, pattern: str) -> list[str]:
        listing = self.lab.on(host, ["ps", "-eo", "pid=,args="]).stdout.splitlines()
        return [line.split()[0] for line in listing if pattern in line]

    def kill_engine(self, host: str) -> None:
        self.lab.on(host, ["kill", "-9", (self.pids(host, "vllm serve") or self.pids(host, "ray start"))[0]])

    def group(self) -> Json:
        """What the head's supervisor says, or nothing while it boots."""
        try:
            return dict(
                json.loads(self.lab.path("head", f"{self.plan.head.folder}/status.json").read_text())["group"]
            )
        except (OSError, ValueError, TypeError):
            return {}


@contextmanager
def rig(config: Json, **options: Any) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="bench-") as temporary:
        stack_file = _write_stack(Path(temporary), config)
        with Lab.up(stack_file, directory=Path(temporary, "lab"), **options) as lab:
            yield Rig(lab, config)


def _write_stack(folder: Path, config: Json) -> Path:
    path = folder / f"Pulumi.{STACK}.yaml"
    kept = yaml.safe_load(path.read_text()) if path.exists() else {}
    path.write_text(yaml.safe_dump(kept | {"config": {f"{PROJECT}:{key}": config[key] for key in config}}))
    return path
