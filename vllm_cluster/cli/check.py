"""`vllm-cluster check`."""

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from ..examination import examine
from ..steps.findings import by_cause
from .common import ClusterOption, JsonOption, StackOption, console, load_plan, print_json
from .groups import GroupOption, unpaused

_STYLES = {"error": "bold red", "warning": "yellow", "waived": "cyan", "skipped": "dim", "ok": "green"}


def check(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the hosts, their network, the images and the weights, as `pulumi up` does. Nothing is changed.

    Exits 1 if a finding would stop `pulumi up`.

    Example: vllm-cluster check --stack ascend
    """
    planned = load_plan(stack, cluster)
    result = examine(planned, unpaused(planned, group), with_routers=group is None)
    passed = not result.errors
    if as_json:
        findings = [
            {"check": one.check, "message": one.message, "level": one.level, "host": one.host}
            for one in result.findings
        ]
        print_json({"ok": passed, "hosts": result.outcomes, "findings": findings})
    else:
        console.print(_table(result.outcomes))
        for found in by_cause(result.findings):
            console.print(
                Text.assemble((f"{found.level}: ", _STYLES[found.level]), str(found)), soft_wrap=True
            )
    if not passed:
        raise typer.Exit(1)


def _table(outcomes: dict[str, dict[str, str]]) -> Table:
    table = Table("check", *outcomes, box=box.SIMPLE_HEAD)
    for check_id in dict.fromkeys(check_id for own in outcomes.values() for check_id in own):
        cells = (own.get(check_id) for own in outcomes.values())
        table.add_row(check_id, *(Text(cell, _STYLES[cell]) if cell else "" for cell in cells))
    return table
