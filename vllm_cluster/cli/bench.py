"""`vllm-cluster bench`."""

from dataclasses import replace
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from ..agent.service import containers
from ..agent.service.bench import measure
from ..contract.status import Workload
from .common import (
    ClusterOption,
    JsonOption,
    StackOption,
    bad_input,
    console,
    load_plan,
    notes,
    print_json,
)
from .groups import GroupOption, generating
from .service import find_service

_REQUESTS_PER_CLIENT = 4


def bench(
    stack: StackOption = None,
    cluster: ClusterOption = None,
    group: GroupOption = None,
    concurrency: Annotated[str, typer.Option(help="Numbers of simultaneous requests.")] = "1,4,16",
    input_tokens: Annotated[int, typer.Option(min=1, help="The length of each prompt.")] = 256,
    output_tokens: Annotated[int, typer.Option(min=1, help="The length of each answer.")] = 128,
    as_json: JsonOption = False,
) -> None:
    """Measure first-token time and throughput, with vLLM's own benchmark where the image has it.

    This loads one group of the live service, past any router.

    Example: vllm-cluster bench --stack ascend --concurrency 1,8,64
    """
    levels = [int(level) if level.strip().isdecimal() else 0 for level in concurrency.split(",")]
    if not all(0 < level <= 4096 for level in levels):
        raise bad_input(
            "--concurrency", f"`{concurrency}` is no list of numbers from 1 to 4096. Write 1,4,16."
        )
    plan = generating(load_plan(stack, cluster), group)
    loads = [Workload(level, level * _REQUESTS_PER_CLIENT, input_tokens, output_tokens) for level in levels]
    with find_service(plan, stack, notes.print) as service:
        head, planned = service.head(), plan.head.container
        container = replace(planned, name=head.call(containers.in_use) or planned.name)
        rows = [(load, head.call(measure, container, load)) for load in loads]
    if as_json:
        print_json([vars(load) | vars(speed) for load, speed in rows])
        return
    table = Table("Concurrency", "First token, median (ms)", "Tokens/s", "Measured by", box=box.SIMPLE_HEAD)
    for load, speed in rows:
        figures = f"{speed.first_token_ms:.0f}", f"{speed.tokens_per_second:.1f}"
        table.add_row(str(load.concurrency), *figures, speed.tool)
    console.print(table)
