"""Finds and reads the stack that a command is about."""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from ..plan.build import DEFAULT_NAME
from ..remote import HostError
from ..spec import SpecError, StackFile, load_stack_file
from ..spec.errors import Fault
from ..spec.limits import MAX_FILE_BYTES
from ..spec.stack_file import stack_name
from .environment import merged_config
from .state import cluster_in_state


def load_stack(stack: str | Path | None, cluster: str | None = None) -> StackFile:
    """The stack file's own cluster, which needs no Pulumi. Failing that, one that a program made."""
    try:
        if cluster not in (None, DEFAULT_NAME):
            problem = "the stack's state has no cluster of a program of your own. Run `pulumi up` first."
            raise SpecError([Fault("--cluster", problem)])
        file = find_stack_file(stack)
        return load_stack_file(file, lambda: merged_config(file, name_for_pulumi(stack)))
    except SpecError as error:
        file, name = _stack_file(stack), name_for_pulumi(stack)
        if not name or not file.with_name("Pulumi.yaml").is_file() or (not cluster and _has_our_keys(file)):
            raise
        try:
            found = cluster_in_state(file.parent, name, cluster)
        except (HostError, OSError) as problem:
            faults = [] if cluster else error.faults
            raise SpecError([*faults, Fault("the state", f"cannot be read: {problem}")]) from None
        if found is None:
            raise
        return found


def name_for_pulumi(stack: str | Path | None) -> str:
    """With its organization, where it was given or selected with one."""
    given, name = str(stack or _selected_stack() or ""), stack_name(_stack_file(stack))
    return given if given.rpartition("/")[2] == name and not Path(given).is_file() else name


def project_of(stack: str | Path | None) -> Path:
    return _stack_file(stack).parent


def find_stack_file(stack: str | Path | None) -> Path:
    file = _stack_file(stack)
    if file.is_file() or str(stack).lower().endswith((".yaml", ".yml")):
        return file
    name, names = stack_name(file), stack_names()
    problem = f"there is no Pulumi.{name}.yaml here." if name else "no stack is selected."
    advice = (
        f"Name one of {', '.join(names)}." if names else "Go to the project's folder, or give a file's path."
    )
    raise SpecError([Fault("--stack", f"{problem} {advice}")])


def _stack_file(stack: str | Path | None) -> Path:
    """It may be missing: a program's stack needs no config."""
    name = str(stack or _selected_stack() or "")
    if Path(name).is_file() or name.lower().endswith((".yaml", ".yml")):
        return Path(name)
    if not name and len(names := stack_names()) == 1:
        name = names[0]
    # Pulumi also accepts organization/project/stack.
    return _project_folder() / f"Pulumi.{name.rpartition('/')[2]}.yaml"


def _has_our_keys(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as source:
        start = source.read(MAX_FILE_BYTES + 1)
    return len(start) > MAX_FILE_BYTES or re.search(rb"vllm-cluster:(platform|hosts)\b", start) is not None


def stack_names() -> list[str]:
    return sorted(path.stem.removeprefix("Pulumi.") for path in _project_folder().glob("Pulumi.*.yaml"))


def _project_folder() -> Path:
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / "Pulumi.yaml").is_file()), here)


def _selected_stack() -> str | None:
    """From Pulumi's own note of it, so that neither Pulumi nor the state is needed."""
    if os.environ.get("PULUMI_STACK"):
        return os.environ["PULUMI_STACK"]
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    project = hashlib.sha1(os.fsencode(_project_folder() / "Pulumi.yaml"), usedforsecurity=False).hexdigest()
    for path in home.glob(f"workspaces/*-{project}-workspace.json"):
        with suppress(OSError, ValueError, KeyError):
            settings = json.loads(path.read_text())
            # Newer CLIs remember one for each backend. If those differ, the user must say which.
            [name] = set(settings.get("stacks", {}).values()) or [settings["stack"]]
            return str(name)
    return None
