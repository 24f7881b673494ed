"""`vllm-cluster init`."""

import json
import os
import re
import sys
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..plan.digest import digest
from ..spec import parse_stack_text
from ..spec.reference import SCHEMA_FILE
from . import own_wheel
from .common import JsonOption, bad_input, notes, print_json
from .discovery import stack_from_hosts

SHIPPED = resources.files("vllm_cluster.stacks")

# Pulumi and its plugins read the config under these names.
_TAKEN = ("pulumi", "command", "docker")
_REQUIREMENTS = "requirements.txt"

_PROJECT_FILE = """\
# With the stack's name, this names the cluster on its hosts. Keep it after the first `up`.
name: {name}
runtime:
  name: python
  options:
    # In a new clone, `pulumi install` makes this environment from requirements.txt.
    virtualenv: {virtualenv}
# State stays in ./.pulumi, so no account is needed. PULUMI_BACKEND_URL overrides this.
backend:
  # Without `metadata=skip`, a killed Pulumi can leave an empty side file that stops the state from loading.
  url: file://.?metadata=skip
"""


def shipped_stacks() -> list[str]:
    return sorted(file.name.split(".")[1] for file in SHIPPED.iterdir() if file.name.startswith("Pulumi."))


def init(
    folder: Annotated[
        Path, typer.Argument(help="The project's folder and name. No file in it is overwritten.")
    ],
    template: Annotated[
        str | None,
        typer.Option("--from", help="A shipped stack to start from.", autocompletion=shipped_stacks),
    ] = None,
    hosts: Annotated[str | None, typer.Option(help="Servers to look at, the head first: A,B.")] = None,
    user: Annotated[str | None, typer.Option(help="With --hosts: the SSH login.")] = None,
    image: Annotated[str | None, typer.Option(help="With --hosts. Default: their one vLLM image.")] = None,
    model: Annotated[str | None, typer.Option(help="With --hosts: the folder of the weights.")] = None,
    stack: Annotated[str | None, typer.Option("--stack", "-s", help="The new stack's name.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a Pulumi project with local state, from a shipped stack or by looking at your servers.

    Example: vllm-cluster init my-cluster --from ascend

    Example: vllm-cluster init my-cluster --hosts 10.0.0.11,10.0.0.12 --model /data/Qwen3-32B
    """
    name = stack or template or "main"
    if not name.replace("-", "").replace("_", "").isalnum():
        raise bad_input("--stack", f"`{name}` cannot name a stack. Use letters, digits and dashes.")
    stack_file = folder / f"Pulumi.{name}.yaml"
    if stack_file.exists():
        raise bad_input(stack_file, "exists already. Choose another folder, or another name with --stack.")
    text = _stack_text(template, hosts, user, image, model)
    parse_stack_text(text, name)
    folder.mkdir(parents=True, exist_ok=True)
    files: dict[str, str | bytes] = {
        **_project_files(folder),
        stack_file.name: f"# yaml-language-server: $schema={SCHEMA_FILE}\n{text}",
    }
    written = [file for file in files if not (folder / file).exists()]
    for file in written:
        content = files[file]
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    if "Pulumi.yaml" in written:
        _lend_environment(folder)
    if as_json:
        print_json({"folder": str(folder), "stack": name, "written": written})
    notes.print(
        f"Wrote {stack_file}. {'Put your hosts in it' if template else 'Read it'}, then:\n"
        f"  cd {folder}\n  pulumi stack init {name}\n  pulumi up\n"
        "In a clone of it, run `pulumi install` first."
    )


def _stack_text(
    template: str | None, hosts: str | None, user: str | None, image: str | None, model: str | None
) -> str:
    if hosts and not template:
        if not model:
            raise bad_input("--model", "missing. Give the folder of the weights on the hosts.")
        return stack_from_hosts([host.strip() for host in hosts.split(",")], user, image, model)
    if template is None or template not in shipped_stacks() or hosts or user or image or model:
        raise bad_input(
            "init", f"give either --hosts, or --from alone with one of {', '.join(shipped_stacks())}."
        )
    return (SHIPPED / f"Pulumi.{template}.yaml").read_text(encoding="utf-8")


def _project_name(folder: Path) -> str:
    """The folder's, so that two projects on the same hosts are two clusters."""
    typed = folder.resolve().name
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", typed).strip("_.-")[:60]
    return (
        name if name and name == typed and name not in _TAKEN else f"{name or 'project'}-{digest(typed)[:4]}"
    )


def _project_files(folder: Path) -> dict[str, str | bytes]:
    environment = _environment(folder)
    return {
        "Pulumi.yaml": _PROJECT_FILE.format(
            name=json.dumps(_project_name(folder)), virtualenv=json.dumps(environment)
        ),
        "__main__.py": "from pulumi_vllm_cluster import main\n\nmain()\n",
        # Without a slash at its end, since it may be a link.
        ".gitignore": f".pulumi/\n*.backup.json\n__pycache__/\n/{environment}\n",
        SCHEMA_FILE: (SHIPPED / SCHEMA_FILE).read_text(encoding="utf-8"),
        **({} if (folder / _REQUIREMENTS).exists() else _requirements()),
    }


def _requirements() -> dict[str, str | bytes]:
    pin, path, wheel = f"vllm-cluster=={__version__}\n", f"wheels/{own_wheel.NAME}", own_wheel.pack()
    # The wheel comes first, or pip looks for the pinned version in an index.
    return {_REQUIREMENTS: f"./{path}\n{pin}", path: wheel} if wheel else {_REQUIREMENTS: pin}


def _environment(folder: Path) -> str:
    """Its path in the project."""
    prefix, project = Path(sys.prefix), folder.absolute()
    return str(prefix.relative_to(project)) if project in prefix.parents else "venv"


def _lend_environment(folder: Path) -> None:
    """A link that git ignores, so that the project runs here at once, even without a network."""
    link = folder / _environment(folder)
    if not os.path.lexists(link):
        link.symlink_to(sys.prefix)
