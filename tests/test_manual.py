"""The manual names only files and commands that exist."""

import re

import pytest
import typer

from tests.support import ROOT
from vllm_cluster.cli import app
from vllm_cluster.contract import metrics

PAGES = [*ROOT.glob("README*.md"), *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for name, rest in re.findall(
        r"(?:^|`|bin/|-- )vllm-cluster ([a-z]+)([^`#\n]*)", page.read_text(), re.MULTILINE
    ):
        known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<= )--[a-z][a-z-]+", rest)) <= known, f"{name}{rest}"


def test_every_metric_is_listed():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/metrics.md").read_text()))

    assert [one.name for one in metrics.ALL if one.name.removeprefix("vllm_cluster_") not in listed] == []
