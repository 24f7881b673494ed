"""`vllm-cluster import`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from ..importer import ImportRefused, Notes, Options, import_stack, read_source
from ..platforms import NAMES

_STYLES = {
    "chosen": "bold",
    "differs": "yellow",
    "check": "yellow",
    "secret": "bold magenta",
    "left out": "cyan",
}
_RECIPES = "For the model files of vllm-project/recipes"


def import_(
    files: Annotated[
        list[Path], typer.Argument(help="Scripts, articles, Compose files or a recipe. - is stdin.")
    ],
    hosts: Annotated[
        str, typer.Option(metavar="A,B", help="The servers, the head first. USER@ and :PORT work.")
    ] = "",
    platform: Annotated[str | None, typer.Option(help=f"One of {', '.join(NAMES)}.")] = None,
    image: Annotated[str | None, typer.Option(help="The container image.")] = None,
    model: Annotated[
        str | None, typer.Option(help="The weights' folder on the hosts, or a hub's ORG/NAME.")
    ] = None,
    tensor: Annotated[int | None, typer.Option(min=1, help="The tensor-parallel size.")] = None,
    pipeline: Annotated[int | None, typer.Option(min=1, help="The pipeline-parallel size.")] = None,
    data: Annotated[int | None, typer.Option(min=1, help="The data-parallel size.")] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A variable, a placeholder or a recipe's default."),
    ] = None,
    hardware: Annotated[str | None, typer.Option(help="Your cards, such as h100, blackwell or a3.")] = None,
    launch: Annotated[
        str, typer.Option(metavar="N", help="Which launch of a page. Several, as in 1,3, become groups.")
    ] = "",
    variant: Annotated[str | None, typer.Option(help="Such as fp8.", rich_help_panel=_RECIPES)] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Each one that you want.", rich_help_panel=_RECIPES)
    ] = None,
) -> None:
    """Turn a script, an article, a Compose file or a recipe into a stack file. Nothing in it is run.

    The stack file goes to stdout. Repairs, disagreements and all that is left out go to stderr.

    \b
    Examples:
      vllm-cluster import article.txt --hosts 10.0.0.11,10.0.0.12 > Pulumi.prod.yaml
      vllm-cluster import docker.sh head.sh worker.sh --set MODEL=/data/qwen
      vllm-cluster import compose.yaml --hosts root@gpu1
    """
    notes, console = Notes(), Console(stderr=True, soft_wrap=True)
    sizes = {"tensor": tensor, "pipeline": pipeline, "data": data}
    try:
        options = Options(
            hosts=[host for host in re.split(r"[\s,，;]+", hosts) if host],
            platform=platform and platform.lower(),
            image=image,
            model=model,
            parallel={kind: size for kind, size in sizes.items() if size},
            values=_values(values or []),
            variant=variant,
            features=feature or [],
            hardware=hardware,
            launches=_numbers(launch),
        )
        stack = import_stack([read_source(file) for file in files], options, notes)
    except ImportRefused as refusal:
        for line in str(refusal).splitlines():
            is_listed = line.startswith(("  ", "* "))
            console.print(Text.assemble(("" if is_listed else "error: ", "bold red"), line))
        raise typer.Exit(2) from None
    # A stack file is UTF-8, whatever the terminal's encoding is.
    sys.stdout.buffer.write(stack.encode())
    sys.stdout.flush()
    for kind, text in notes:
        console.print(Text.assemble((f"{kind}: ", _STYLES.get(kind, "dim")), text))


def _numbers(typed: str) -> list[int]:
    if not re.fullmatch(r"([0-9]{1,4}([, ]+|$))*", typed):
        raise ImportRefused("--launch takes the number of a launch, such as 2, or several, such as 1,3.")
    return [int(number) for number in re.findall("[0-9]+", typed)]


def _values(pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise ImportRefused("--set takes NAME=VALUE, such as --set MODEL=/data/qwen.")
    return {name.lstrip("$"): value for name, _, value in (pair.partition("=") for pair in pairs)}
