"""A stack file means the same whatever editors, file systems and locales do to it."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT
from vllm_cluster.cli.stacks import load_stack
from vllm_cluster.spec import SpecError, parse_stack_text

STACK = """\
config:
  vllm-cluster:platform: nvidia
  vllm-cluster:hosts: [{name: a, address: 192.0.2.11}]
  vllm-cluster:container: {image: vllm/vllm-openai:v0.18.0}
  vllm-cluster:model: {path: /data/m, name: modèle}
"""


@pytest.mark.parametrize("name", ["Pulumi.Prod.YAML", "pulumi.Prod.Yml"])
def test_the_case_of_a_files_name(name, tmp_path):
    (tmp_path / name).write_text(STACK, encoding="utf-8")
    assert load_stack(tmp_path / name).stack == "Prod"


@pytest.mark.parametrize(
    ("plain", "line"), [("  vllm-cluster:", 2), (" address", 3), (" nvidia", 2), (" /data", 5)]
)
def test_a_no_break_space_is_named(plain, line):
    with pytest.raises(SpecError) as error:
        parse_stack_text(STACK.replace(plain, plain.replace(" ", "\u00a0")), "test")
    assert f"line {line}: holds a no-break space (U+00A0)" in str(error.value)


def test_a_script_under_an_ascii_locale(tmp_path):
    (file := tmp_path / "Pulumi.a.yaml").write_text(STACK, encoding="utf-8")
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "vllm_cluster", "plan", file, "--script"]
    assert "'modèle'".encode() in subprocess.check_output(command, env=env, cwd=ROOT)
