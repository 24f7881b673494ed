"""`vllm-cluster fabric`."""

from contextlib import ExitStack
from typing import Annotated

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from ..agent.fabric import survey
from ..contract.fabric import FabricHost
from ..plan.requests.bandwidth import rings
from ..remote import Fleet, connect
from ..steps.bandwidth import measure
from ..steps.bandwidth.verdicts import Verdict
from .common import ClusterOption, JsonOption, StackOption, console, load_plan, notes, print_json
from .groups import GroupOption, to_look_at


def fabric(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    while_serving: Annotated[
        bool, typer.Option("--while-serving", help="Load the links although an engine runs. It slows both.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Measure each link that the engine uses between hosts, and name one that is slow.

    Exits 1 for a slow link. It works before the first `pulumi up`, and after `vllm-cluster stop`.

    Example: vllm-cluster fabric --stack ascend
    """
    planned = load_plan(stack, cluster)
    wanted = rings(planned, to_look_at(planned, group))
    with ExitStack() as sessions:
        fleets = [sessions.enter_context(connect(ring.hosts, role="alone")) for ring in wanted]
        if not while_serving:
            _require_quiet(fleets)
        measured = (measure(ring, fleet, notes.print) for ring, fleet in zip(wanted, fleets, strict=True))
        verdicts = [verdict for some in measured for verdict in some]
    if as_json:
        print_json({"links": list(map(_as_json, verdicts))})
    elif verdicts:
        console.print(_table(verdicts))
    (notes if as_json else console).print(Text(_conclusion(verdicts)), soft_wrap=True)
    if not all(verdict.ok for verdict in verdicts):
        raise typer.Exit(1)


def _require_quiet(fleets: list[Fleet[FabricHost]]) -> None:
    answers = (fleet.each(lambda host: host.call(survey.work, host.target)) for fleet in fleets)
    busy = {name: work for some in answers for name, work in some.items() if work}
    for name, work in busy.items():
        notes.print(f"{name}: {work}.")
    if busy:
        notes.print(
            "Nothing was measured, since the test fills the links. "
            "Run `vllm-cluster stop` first, or add --while-serving."
        )
        raise typer.Exit(2)


def _as_json(verdict: Verdict) -> dict[str, object]:
    source, target = verdict.link
    return {
        "from": source.host,
        "to": target.host,
        "adapter": source.port.name,
        "gbit": round(verdict.gbit, 3),
        "expected_gbit": round(verdict.expected, 3),
        "ok": verdict.ok,
    }


def _table(verdicts: list[Verdict]) -> Table:
    table = Table("From", "To", "Adapter", "Test", "Gbit/s", "Expected", "", box=box.SIMPLE_HEAD)
    for verdict in verdicts:
        source, target = verdict.link
        adapters = " > ".join(dict.fromkeys([source.port.name, target.port.name]))
        word = Text("ok", "green") if verdict.ok else Text("slow" if verdict.gbit else "failed", "bold red")
        figures = f"{verdict.gbit:.2f}", f"{verdict.expected:.2f}"
        table.add_row(*map(Text, (source.host, target.host, adapters, source.port.tool, *figures)), word)
    return table


def _conclusion(verdicts: list[Verdict]) -> str:
    if not verdicts:
        return "No engine spans hosts, so there is no link to measure."
    causes = dict.fromkeys(verdict.cause for verdict in verdicts if not verdict.ok)
    return "\n".join(causes) or f"All {len(verdicts)} links are fast enough."
