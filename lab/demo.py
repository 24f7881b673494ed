"""`make demo`: the whole life of a cluster, with real vLLM on two lab hosts."""

import json
import shlex
import tempfile
from pathlib import Path

from lab.errors import LabError
from lab.session import Lab

QUESTION = "What is the capital of France?"


def run_demo() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="lab-") as folder,
        Lab.up("lab", "real", directory=Path(folder)) as lab,
    ):
        for host in lab.hosts.values():
            print(f"Booted {host.name} at {host.addresses[0]} (cgroup v{host.cgroup_version})")
        _show(lab, "pulumi", "up", "--stack", lab.stack, "--yes")
        print(f"\nQuestion: {QUESTION}\nAnswer:   {_ask(lab)}")
        _show(lab, "pulumi", "preview", "--stack", lab.stack, "--expect-no-changes")
        _show(lab, "pulumi", "destroy", "--stack", lab.stack, "--yes")


def _show(lab: Lab, *argv: str) -> None:
    print(f"\n$ {shlex.join(argv)}", flush=True)
    if status := lab.popen(argv).wait():
        raise LabError(f"`{shlex.join(argv)}` exited with {status}.")


def _ask(lab: Lab) -> str:
    outputs = json.loads(lab.run(["pulumi", "stack", "output", "--json"], check=True).stdout)
    messages = [{"role": "user", "content": QUESTION}]
    request = {"model": outputs["model"], "messages": messages, "max_tokens": 32, "temperature": 0}
    curl = [
        "curl",
        "-sS",
        "--fail-with-body",
        "-H",
        "Content-Type: application/json",
        "-d",
        json.dumps(request),
    ]
    reply = json.loads(lab.run([*curl, f"{outputs['url']}/chat/completions"], check=True).stdout)
    return str(reply["choices"][0]["message"]["content"]).strip()
