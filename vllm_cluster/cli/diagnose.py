"""`vllm-cluster diagnose`."""

import io
import sys
from pathlib import Path
from typing import Annotated, cast

import typer

from .. import diagnosis
from ..agent.service import control
from ..diagnosis import Diagnosis
from ..plan import Plan, StackPlan
from ..spec.text import encoding_of
from ..steps.activation import diagnose_run
from .common import ClusterOption, JsonOption, StackOption, bad_input, load_plan, notes, print_json, reach
from .groups import GroupOption, labelled, side_by_side, to_look_at
from .support_bundle import write_bundle


def diagnose(
    logfile: Annotated[Path | None, typer.Argument(help="Any vLLM log, or - for stdin.")] = None,
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
    bundle: Annotated[
        bool, typer.Option("--bundle", help="Also write a redacted archive for support.")
    ] = False,
) -> None:
    """Name the first real error, with its cause and fix. Exits 1 if there is one.

    With no file, it reads the logs of the stack's hosts, and checks the possible causes on those hosts.

    Example: vllm-cluster diagnose service.log
    """
    if logfile and (bundle or group):
        option = "--bundle" if bundle else "--group"
        raise bad_input(option, "it collects from a stack's hosts. Leave out the log file.")
    planned = None if logfile else load_plan(stack, cluster)
    found, unreachable = _from_groups(planned, group) if planned else (_from_file(logfile or Path("-")), {})
    for problem in unreachable.values():
        notes.print(problem)
    if as_json:
        print_json(found.to_json())
    else:
        print(found.render())
    if planned and bundle:
        written = write_bundle(planned, group, found.render())
        notes.print(
            f"Wrote {written}. Secrets and logged requests are left out; addresses and paths are not."
        )
    raise typer.Exit(1 if found.excerpt or unreachable else 0)


def _from_file(path: Path) -> Diagnosis:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as source:
            file = io.BufferedReader(cast(io.RawIOBase, source))
            log = io.TextIOWrapper(file, encoding_of(file.peek(2)), errors="replace", newline="")
            return diagnosis.diagnose({"": log})
    except OSError as error:
        raise bad_input(path, f"cannot be read ({error.strerror}). Check the path.") from None


def _from_groups(stack: StackPlan, group: str | None) -> tuple[Diagnosis, dict[str, str]]:
    """Groups fail apart, so each is judged by its own logs."""
    results = side_by_side(lambda plan: _from_hosts(stack, plan), to_look_at(stack, group))
    findings = tuple(finding for found, _ in results for finding in found.findings)
    excerpt = "\n".join(found.excerpt for found, _ in results if found.excerpt)
    return Diagnosis(findings, excerpt), {name: why for _, lost in results for name, why in lost.items()}


def _from_hosts(stack: StackPlan, plan: Plan) -> tuple[Diagnosis, dict[str, str]]:
    """The last start that failed, or else the latest."""
    hosts = [labelled(stack, plan, node) for node in plan.nodes]
    with reach(hosts) as (fleet, unreachable):
        run, status = None, None if hosts[0].name in unreachable else fleet.head.call(control.status)
        if status and (group := status.group) and (error := group.last_error):
            rolled_back = group.outcome and not group.outcome.served
            if group.phase != "serving" or rolled_back:
                whose = "" if stack.is_plain else f" of {plan.group}"
                notes.print(f"The last error{whose}, at {error.time[:19]}Z: {error.reason}")
                run = error.run
        return diagnose_run(fleet, run, unreachable), unreachable
