"""Commands that dial nothing."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT
from vllm_cluster.cli import app
from vllm_cluster.spec import load_stack_file


def cli(*arguments, cwd=ROOT, **options):
    argv = [sys.executable, "-m", "vllm_cluster", *map(str, arguments)]
    env = {"PYTHONPATH": str(ROOT), "PATH": "/usr/bin:/bin", "PULUMI_HOME": "/nonexistent"}
    return subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, **options)


def test_plan_as_json():
    head, worker = json.loads(cli("plan", "Pulumi.h800.yaml", "--json").stdout)["nodes"]

    assert (head["name"], head["role"], head["argv"][:2]) == ("head", "head", ["vllm", "serve"])
    assert (worker["role"], worker["argv"], worker["env"]["VLLM_HOST_IP"]) == ("worker", [], "192.0.2.12")
    assert worker["container"]["image"] == "vllm/vllm-openai:v0.7.2"


def test_plan_as_a_script_is_valid_shell_that_runs_the_planned_commands(tmp_path):
    script = cli("plan", "--stack", "ascend", "--script").stdout
    planned = json.loads(cli("plan", "--stack", "ascend", "--json").stdout)["nodes"]

    ran = subprocess.run(
        ["sh", "-c", f'docker() {{ printf "%s|" "$@"; }}\n{script}'], capture_output=True, text=True
    )

    assert ran.stderr == ""
    assert all("|".join(node["argv"]) in ran.stdout for node in planned)
    assert "--device|/dev/davinci7|" in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "--stack", "nope"], "Name one of ascend,"),
        (["plan"], "no stack is selected"),
        (["plan", "missing.yaml"], "missing.yaml: cannot be read"),
        (["plan", "-s", "lab", "--model-config", "README.md"], "cannot be read as JSON"),
        (["logs", "-s", "lab", "--host", "nope"], "Name one of head, worker"),
        (["bench", "-s", "lab", "--concurrency", "a"], "Write 1,4,16"),
        (["diagnose", "missing.log"], "cannot be read"),
        (["init", "anywhere"], "--from"),
    ],
)
def test_bad_input_exits_2_without_a_traceback(arguments, words):
    done = cli(*arguments)

    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert words in done.stderr


def test_placeholders_are_not_dialled():
    done = cli("status", "--stack", "h800", "--json")

    assert done.returncode == 1
    assert "is a placeholder" in json.loads(done.stdout)["nodes"][0]["detail"]


def test_diagnose_exits_1_on_a_finding_and_0_without():
    bad = cli("diagnose", "-", "--json", input="vllm: error: unrecognized arguments: --device cuda\n")
    good = cli("diagnose", "-", "--json", input="INFO:     Application startup complete.\n")

    assert (bad.returncode, set(json.loads(bad.stdout)["findings"][0])) == (
        1,
        {"id", "cause", "fix", "evidence"},
    )
    assert (good.returncode, json.loads(good.stdout)) == (0, {"findings": [], "excerpt": ""})


def test_init_writes_a_project_and_overwrites_nothing(tmp_path):
    (tmp_path / "__main__.py").write_text("mine")

    assert cli("init", tmp_path, "--from", "spark").returncode == 0

    assert (
        load_stack_file(tmp_path / "Pulumi.spark.yaml").spec
        == load_stack_file(ROOT / "Pulumi.spark.yaml").spec
    )
    assert (tmp_path / "__main__.py").read_text() == "mine"
    assert "mode ray" in cli("plan", cwd=tmp_path).stdout
    assert cli("init", tmp_path, "--from", "spark").returncode == 2


def test_every_command_has_an_example():
    assert [
        one.name for one in app.registered_commands if "vllm-cluster " + one.name not in one.callback.__doc__
    ] == []
