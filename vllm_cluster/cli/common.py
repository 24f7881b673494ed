"""What the commands share: options, finding the stack, and output."""

import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.console import Console

from ..contract.codec import dumps
from ..contract.service import ServiceHost
from ..contract.target import Target
from ..plan import Plan, StackPlan, build_stack, cluster_id
from ..plan.build import DEFAULT_NAME
from ..plan.requests import service
from ..remote import Fleet, Session
from ..remote.logins import resolvable_logins, resolve_logins
from ..spec import StackFile
from .stacks import load_stack, stack_names

console = Console(highlight=False)
notes = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)

BRIEF_LOGIN_SECONDS = 4
"""For a paused group's host, which may well be down."""

T = TypeVar("T", bound=Target)
Reached = tuple[Fleet[T], dict[str, str]]
"""The hosts that answer, and why each of the others does not."""

StackOption = Annotated[
    str | None,
    typer.Option(
        "--stack",
        "-s",
        help="A stack's name, or the path of its file. Default: the one that Pulumi has selected.",
        autocompletion=stack_names,
        show_default=False,
    ),
]
ClusterOption = Annotated[
    str | None, typer.Option("--cluster", help="A Cluster's name in your own program.", show_default=False)
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HostOption = Annotated[
    str | None, typer.Option("--host", help="A host's name in the stack.", show_default=False)
]


def load_plan(stack: str | Path | None, cluster: str | None = None, offline: bool = False) -> StackPlan:
    return plan_of(load_stack(stack, cluster), offline)


def plan_of(found: StackFile, offline: bool = False) -> StackPlan:
    if found.warning:
        notes.print(f"warning: {found.warning}")
    logins, problems = resolvable_logins(found.spec) if offline else (resolve_logins(found.spec), [])
    for problem in problems:
        notes.print(f"warning: {problem}")
    if problems:
        notes.print("Such hosts are shown as the stack has them, so `up` may differ from this plan.")
    identifier = cluster_id(found.project, found.stack, found.cluster or DEFAULT_NAME)
    return build_stack(found.spec, identifier, logins, api_key="apiKey" in found.secrets)


def targets(plan: Plan) -> list[ServiceHost]:
    return list(map(service.host, plan.nodes))


def print_json(value: object, indent: int | None = 2) -> None:
    # Python's escapes for what a terminal cannot show are not JSON's.
    is_utf8 = codecs.lookup(sys.stdout.encoding or "ascii").name == "utf-8"
    print(dumps(value, indent=indent, ensure_ascii=not is_utf8), flush=True)


def bad_input(what: object, problem: str) -> typer.Exit:
    notes.print(f"{what}: {problem}")
    return typer.Exit(2)


@contextmanager
def reach(
    hosts: list[T], on_progress: Callable[[str], None] | None = None, seconds: float | None = None
) -> Iterator[Reached[T]]:
    """`seconds` shortens the wait for a login."""
    with closing(Fleet(Session(target, on_progress, "alone") for target in hosts)) as fleet:
        opened, failures = fleet.attempt(lambda host: host.open(seconds) if seconds else host.open())
        yield Fleet(opened.values()), {name: str(failure) for name, failure in failures.items()}
