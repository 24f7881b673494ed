"""`python -m benchmarks [NAME...] [--json] [--quick]`. Exits 1 if a target is missed."""

import argparse
import importlib
import json
import sys
import time

from rich import box
from rich.console import Console
from rich.table import Table

from lab import tools

from .figures import Figure

NAMES = [
    "operations",
    "scale",
    "plan",
    "recovery",
    "rolling",
    "soak",
    "changes",
    "transfer",
    "real",
    "router",
    "peer",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; default: all")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark {unknown.pop()}")
    print(tools.describe(), file=sys.stderr)
    figures: list[Figure] = []
    for name in arguments.names or NAMES:
        print(f"measuring {name}", file=sys.stderr)
        began = time.monotonic()
        figures += importlib.import_module(f"{__package__}.{name}").measure(arguments.quick)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    if arguments.json:
        print(json.dumps([figure._asdict() for figure in figures], indent=2))
    else:
        Console().print(_table(figures))
    sys.exit(any(figure.met is False for figure in figures))


def _table(figures: list[Figure]) -> Table:
    table = Table("Measure", "Value", "Baseline", "Ratio", "Target", "Met", box=box.SIMPLE_HEAD)
    for name, value, baseline, target, met, unit, method in figures:
        shown = ["" if number is None else f"{number:g} {unit}" for number in (value, baseline)]
        quotient = f"{value / baseline:.2f}" if value and baseline else ""
        if value is None or (baseline is None and met is None):
            name = f"{name} ({method})"
        table.add_row(name, *shown, quotient, target, {True: "yes", False: "NO", None: ""}[met])
    return table


main()
