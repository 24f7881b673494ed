"""`vllm-cluster`: what Pulumi has no verb for. Exit status: 0 fine, 1 a finding, 2 bad input."""

import io
import sys
from typing import Annotated

import typer

from .. import __version__
from ..remote import HostError
from ..spec import SpecError
from . import (
    bench,
    chat,
    check,
    diagnose,
    fabric,
    forget,
    import_,
    init,
    kit,
    logs,
    monitoring,
    plan,
    power,
    shell,
    status,
)
from .common import notes

app = typer.Typer(
    help="Plan, watch and operate a vLLM cluster. `pulumi up`, `preview` and `destroy` change it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    init.init,
    import_.import_,
    plan.plan,
    check.check,
    status.status,
    logs.logs,
    diagnose.diagnose,
    chat.chat,
    shell.shell,
    bench.bench,
    fabric.fabric,
    power.restart,
    power.stop,
    power.start,
    forget.forget,
    monitoring.monitoring,
    kit.kit,
):
    app.command(command.__name__.rstrip("_"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="vllm-cluster")
    except (SpecError, HostError, OSError) as error:
        notes.print(str(error))
        sys.exit(1 if isinstance(error, HostError) else 2)
