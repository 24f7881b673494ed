"""`plan` away from the hosts, and its verdict on memory."""

import json
import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from lab.configs import write_stack
from tests.support import quick_config
from vllm_cluster.cli import app
from vllm_cluster.cli.common import load_plan
from vllm_cluster.remote import HostError

LLAMA_8B = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
    "torch_dtype": "bfloat16",
}


def stack_in(folder, **sections):
    return str(write_stack(folder, "test", quick_config(1, platform="nvidia", **sections)))


def plan(*arguments):
    return CliRunner().invoke(app, ["plan", *arguments], catch_exceptions=False)


def test_a_name_that_does_not_resolve_stops_all_commands_but_plan(tmp_path, monkeypatch):
    def unknown(name):
        raise socket.gaierror

    monkeypatch.setattr(socket, "gethostbyname", unknown)
    stack = stack_in(tmp_path, hosts=[{"name": "head", "address": "gpu1.invalid"}])

    done = plan(stack, "--json")

    assert done.exit_code == 0
    assert json.loads(done.stdout)["nodes"][0]["env"]["VLLM_HOST_IP"] == "gpu1.invalid"
    assert "does not resolve" in done.stderr
    with pytest.raises(HostError, match="does not resolve"):
        load_plan(stack)


@pytest.mark.parametrize(
    ("form", "stream"), [([], "stdout"), (["--json"], "stdout"), (["--script"], "stderr")]
)
@pytest.mark.parametrize(("gib", "status"), [("80", 0), ("8", 1)])
def test_a_model_that_does_not_fit_is_a_finding_in_every_form(tmp_path, form, stream, gib, status):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_8B))

    done = plan(stack_in(tmp_path), *form, "--model-config", str(tmp_path), "--device-gib", gib)

    assert done.exit_code == status
    assert ("each card needs" in getattr(done, stream)) == bool(status)
    if "--json" in form:
        sizes = json.loads(done.stdout)["memory"]["bytes"]
        assert (sizes["needed"] > sizes["budget"]) == bool(status)


def test_a_cards_size_alone_is_bad_input(tmp_path):
    assert plan(stack_in(tmp_path), "--device-gib", "80").exit_code == 2


def test_json_stays_valid_on_a_terminal_that_knows_only_ascii(tmp_path):
    argv = [sys.executable, "-m", "vllm_cluster", "plan", stack_in(tmp_path, model={"name": "Lië"}), "--json"]

    done = subprocess.run(argv, capture_output=True, env={"PYTHONIOENCODING": "ascii"}, check=True)

    assert "Lië" in json.loads(done.stdout)["nodes"][0]["argv"]
