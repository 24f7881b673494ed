"""Runs the import command as a user does, and plans what it prints."""

import textwrap
from dataclasses import dataclass

import typer
from typer.testing import CliRunner

from vllm_cluster.cli.import_ import import_
from vllm_cluster.plan import build_plan
from vllm_cluster.spec import parse_stack_text

ONE = ["--hosts", "192.0.2.11"]
TWO = ["--hosts", "192.0.2.11,192.0.2.12"]
NVIDIA = ["--image", "vllm/vllm-openai:v0.18.0"]

APP = typer.Typer()
APP.command()(import_)


@dataclass
class Imported:
    text: str
    notes: str

    @property
    def spec(self):
        return parse_stack_text(self.text, "test").spec

    @property
    def plan(self):
        return build_plan(self.spec, "test")

    @property
    def args(self):
        return self.spec.serve.args


def fenced(text, indent=0):
    return textwrap.indent(f"```bash\n{text}\n```\n\n", " " * indent)


def invoke(source, *options):
    """`source` is the text itself, or a list of paths."""
    files, text = (map(str, source), None) if isinstance(source, list) else (["-"], source)
    return CliRunner().invoke(APP, [*files, *options], input=text, catch_exceptions=False)


def imported(source, *options):
    result = invoke(source, *options)
    assert result.exit_code == 0, result.stderr
    return Imported(result.stdout, result.stderr)


def refused(source, *options):
    result = invoke(source, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr
