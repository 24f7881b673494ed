"""The manual names only files and commands that exist, and its two READMEs agree."""

import functools
import re

import pytest
import typer

from tests.pages import first_missing, steps_of
from tests.support import ROOT
from vllm_cluster.cli import app
from vllm_cluster.contract import metrics

PAGES = [*ROOT.glob("README*.md"), *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []


@functools.cache
def anchors(page):
    """As GitHub makes them."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    headings = [re.sub(r"\]\(.*?\)|[^\w -]", "", one) for one in re.findall(r"(?m)^#+ (.*)", prose)]
    return [one.lower().replace(" ", "-") for one in headings] + re.findall(r'<a id="(.*?)"', prose)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_name_headings_that_exist(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text())

    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))] == []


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


def test_the_chinese_readme_has_the_same_commands_files_and_output():
    assert steps_of("README.zh-CN.md") == steps_of("README.md") != []


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_readme_leads_to_every_page(readme):
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / readme).read_text()))

    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("...\na: 64 -> 128\n...\ndown for 2 s", None),
        ("a: ... 128\n... for 5m 48s", None),
        ("a: 64 -> 256", "a: 64 -> 256"),
        ("a: 64", "a: 64"),
        ("down for 2 s\na: 64 -> 128", "a: 64 -> 128"),
    ],
)
def test_shown_output_may_differ_only_in_times_and_cuts(shown, missing):
    assert first_missing(shown, "Review\n  a: 64 -> 128\n  down for 31 s\n") == missing
