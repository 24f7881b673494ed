"""Bare Pulumi programs, as baselines for what Pulumi itself costs."""

import json
import shutil
from pathlib import Path
from statistics import median

from lab.deployment import UP

from .figures import Figure, ratio
from .rig import STACK, Rig, timed

_EMPTY = "import pulumi\n"

_SAME_SIZE = """\
import pulumi
import pulumi_docker as docker
from pulumi_command import local, remote

counts = {counts}
hosts = range(counts["pulumi:providers:docker"])
providers = [docker.Provider(f"p{{n}}", host=f"ssh://host{{n}}") for n in hosts]
for kind, count in counts.items():
    for n in range(count):
        name, on = f"r{{n}}", pulumi.ResourceOptions(provider=providers[n % len(providers)])
        if kind == "command:local:Command":
            local.Command(name, create="true")
        elif kind == "command:remote:Command":
            remote.Command(name, create="true", connection=remote.ConnectionArgs(host="host"))
        elif kind.endswith(":RemoteImage"):
            docker.RemoteImage(name, name="image", opts=on)
        elif kind.startswith("docker:"):
            docker.Container(name, image="image", opts=on)
        elif kind.startswith("vllm-cluster:"):
            pulumi.ComponentResource(kind, name).register_outputs({{}})
"""


def unchanged_up(rig: Rig, stack: str, factor: float, rounds: int) -> Figure:
    empty = project(rig, _EMPTY)

    def empty_up() -> None:
        rig.lab.run(UP, cwd=empty, check=True)

    # Its first `up` makes the stack, and so is not an unchanged one.
    empty_up()
    pairs = [(timed(rig.up), timed(empty_up)) for _ in range(rounds)]
    ours, baseline = map(median, zip(*pairs, strict=True))
    method = f"against an empty program, in turns; medians of {rounds}"
    return ratio(f"unchanged up, {stack}", ours, baseline, factor, method)


def same_size(counts: dict[str, int]) -> str:
    """A program that registers as many resources of each type, with no inputs to speak of and no order."""
    return _SAME_SIZE.format(counts=json.dumps(counts))


def project(rig: Rig, source: str) -> Path:
    folder = rig.lab.project / "bare"
    folder.mkdir()
    shutil.copy(rig.lab.project / "Pulumi.yaml", folder)
    (folder / "venv").symlink_to(rig.lab.project / "venv")
    (folder / "__main__.py").write_text(source)
    rig.lab.run(["pulumi", "stack", "init", STACK], cwd=folder, check=True)
    return folder
