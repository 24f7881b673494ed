"""The examples that open the reference pages work, as far as they need no host."""

import re

import pytest
from typer.testing import CliRunner

from tests.support import ROOT
from vllm_cluster.cli import app

STACK = "Pulumi.prod.yaml"


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.mark.parametrize("page", ["configuration.md", "weights.md", "monitoring.md"])
def test_the_stack_file_serves_on_two_hosts(page, run):
    assert run(f"plan {STACK}", {STACK: first_block(page, "yaml")}).stdout.count("vllm serve") == 2


def test_plan_prints_the_addresses_that_the_metrics_page_shows(run):
    printed = run(f"plan {STACK}", {STACK: first_block("configuration.md", "yaml")}).stdout
    addresses = re.compile("# metrics at .*")

    assert addresses.findall(first_block("metrics.md", "console")) == addresses.findall(printed) != []


def test_import_prints_what_its_page_shows(run):
    command = "import run.sh --hosts root@10.0.0.11"
    result = run(command, {"run.sh": first_block("import.md", "sh")})

    assert first_block("import.md", "console") == (
        f"$ vllm-cluster {command} > {STACK}\n{result.stderr}$ cat {STACK}\n{result.stdout}"
    )
