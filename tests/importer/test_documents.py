"""Compose files and recipes."""

import pytest

from tests.importer.importing import NVIDIA, ONE, TWO, imported, refused

COMPOSE = """\
services:
  proxy: {image: "nginx:1"}
  llm:
    image: vllm/vllm-openai:${TAG:-v0.18.0}
    ports: ["9000:8000"]
    volumes: [{type: bind, source: /srv/w, target: /w}]
    environment: [HF_TOKEN, NCCL_ALGO=Ring]
    env_file: .env
    deploy: {resources: {reservations: {devices: [{driver: nvidia, device_ids: ["2", "3"]}]}}}
"""


@pytest.mark.parametrize(
    "command",
    [
        "command: --model /w/m -tp 2 --seed 1",
        "command: [/w/m, -tp, 2, --seed=1]",
        "command: [--model /w/m, --tensor-parallel-size 2, --seed 1]",
        "command: |\n      --model /w/m \\\n      -tp 2\n      --seed 1",
        "entrypoint: [vllm, serve]\n    command: /w/m -tp 2 --seed 1",
        "entrypoint: bash -c\n    command: ['S=1; vllm serve /w/m -tp 2 --seed $$S']",
    ],
)
def test_compose(command):
    result = imported(f"{COMPOSE}    {command}\n", *ONE)
    spec = result.spec
    assert (spec.container.image, spec.model.path, spec.serve.port) == (NVIDIA[1], "/srv/w/m", 9000)
    assert (spec.hosts[0].devices, result.args, spec.serve.env) == (
        [2, 3],
        {"seed": 1},
        {"NCCL_ALGO": "Ring"},
    )
    assert all(told in result.notes for told in ("the service proxy", "--env-file", "hubToken"))


def test_compose_as_a_web_page_gives_it():
    text = f"```yaml\n{COMPOSE}    command: /w/m -tp 2\n```\n".replace(": ", ":\u00a0")
    assert imported(text, *ONE).spec.model.path == "/srv/w/m"


def test_compose_inside_an_article():
    text = f"Save this file.\n\n```yaml\n{COMPOSE}    command: /w/m -tp 2\n```\n\nThen: docker compose up"
    assert imported(text, *ONE).spec.model.path == "/srv/w/m"


EUGR = """\
recipe_version: "1"
name: example
container: vllm-node
mods: [mods/template]
defaults: {port: 8001, tensor_parallel: 2, tokens: 2, spare: 1}
env: {VLLM_X: 1}
command: |
  vllm serve org/m --port {port} -tp {tensor_parallel} --distributed-executor-backend ray \\
    --speculative-config '{{"method":"mtp","num_speculative_tokens":{tokens}}}'
"""
SPARKRUN = """\
recipe_version: "2"
model: org/m
model_revision: abc
runtime: vllm
container: registry.example/vllm:1
post_commands: ["curl -H 'Authorization: SECRET' localhost"]
defaults: {tensor_parallel: 2, max_model_len: 4096, enforce_eager: true, additional_config: {a: 1}}
env: {VLLM_X: "{config.max_model_len}"}
"""


def test_an_eugr_recipe_needs_an_image_and_its_mods_are_told():
    assert "vllm-node is an image that its launcher builds" in refused(EUGR, *TWO)
    assert "Pass --hosts with 2 hosts" in refused(EUGR, *NVIDIA)
    result = imported(EUGR, *TWO, *NVIDIA, "--set", "tokens=3")
    assert result.args == {"speculative-config": {"method": "mtp", "num_speculative_tokens": 3}}
    assert (result.plan.mode, result.spec.serve.port, result.spec.serve.env) == (
        "nnodes",
        8001,
        {"VLLM_X": "1"},
    )
    assert "mods (mods/template)" in result.notes and "the default spare" in result.notes


def test_a_sparkrun_recipe_without_a_command():
    result = imported(SPARKRUN, *TWO)
    expected = {
        "max-model-len": 4096,
        "enforce-eager": True,
        "additional-config": {"a": 1},
        "revision": "abc",
    }
    assert (result.args, result.spec.serve.env) == (expected, {"VLLM_X": "4096"})
    assert (result.spec.serve.parallel.tensor, result.spec.model.source.revision) == (2, "abc")
    assert "post_commands" in result.notes and "SECRET" not in result.notes


def test_a_sparkrun_recipe_with_a_base(tmp_path):
    base, child = tmp_path / "base.yaml", tmp_path / "child.yaml"
    base.write_text(SPARKRUN)
    child.write_text(
        "include: base\ndefaults: {additional_config: {b: 2}, inner: '{max_model_len}'}\n"
        "command: vllm serve {model} --max-model-len {inner} --additional-config '{additional_config}'"
    )
    assert "Name that recipe's file before it" in refused([child], *TWO)
    result = imported([base, child], *TWO)
    assert result.args == {"max-model-len": 4096, "additional-config": {"b": 2}, "revision": "abc"}
    assert result.spec.serve.parallel.tensor == 2


MODEL_FILE = """\
model:
  model_id: org/m
  docker_image: {nvidia: "vllm/vllm-openai:v0.20.0", amd: other}
  base_args: [--trust-remote-code, --seed, "1"]
  base_env: {A: "1"}
features:
  tools: {args: [--tool-call-parser, hermes]}
  draft: {default_mode: b, modes: {a: {args: [--block-size, "8"]}, b: {args: [--block-size, "16"]}}}
opt_in_features: [draft]
variants:
  default: {vram_minimum_gb: 900}
  fp8: {model_id: org/m-fp8, tp: 4, extra_args: [--seed, "2"]}
hardware_overrides:
  hopper: {extra_env: {A: "2"}}
  amd: {extra_args: [--dtype, half]}
"""


def test_a_model_file_asks_for_what_it_leaves_open():
    asked = refused(MODEL_FILE, *ONE)
    assert "--hardware" in asked and "900 GB in all. Pass --tensor" in asked
    assert "one of default, fp8" in refused(MODEL_FILE, *ONE, "--variant", "int4")
    result = imported(MODEL_FILE, *TWO, "--hardware", "b200", "--tensor", "8", "--data", "2")
    assert result.args == {"trust-remote-code": True, "seed": 1, "tool-call-parser": "hermes"}
    assert (result.plan.mode, result.spec.serve.env) == ("data-parallel", {"A": "1"})


def test_a_model_files_layers_apply_in_order():
    result = imported(MODEL_FILE, *ONE, "--hardware", "H800", "--variant", "fp8", "--feature", "draft")
    assert result.args == {"trust-remote-code": True, "seed": 2, "block-size": 16}
    spec = result.spec
    assert (spec.model.source.repo, spec.serve.parallel.tensor, spec.serve.env) == (
        "org/m-fp8",
        4,
        {"A": "2"},
    )
    assert spec.container.image == "vllm/vllm-openai:v0.20.0"


def test_a_strategys_overrides_stand_in_place_of_the_recipes():
    strategy = "strategy_overrides: {single_node_tp: {tp: {hopper: 2}, hardware_overrides: {hopper: {}}}}"
    spec = imported(MODEL_FILE + strategy, *ONE, "--hardware", "h200").spec
    assert (spec.serve.env, spec.serve.parallel.tensor) == ({"A": "1"}, 2)


@pytest.mark.parametrize(
    ("text", "hardware", "cause"),
    [
        (f"{MODEL_FILE}omni: {{tasks: [t2i]}}", "h200", "an omni recipe"),
        (f"{MODEL_FILE}compatible_strategies: [single_node_dep]", "h200", "rules out"),
        (MODEL_FILE.replace("vram_minimum_gb: 900", "precision: nvfp4"), "h200", "needs Blackwell"),
        (MODEL_FILE.replace("vram_minimum_gb: 900", "supported_hardware: [mi355x]"), "h200", "is for mi355x"),
        (MODEL_FILE, "mi300x", "neither NVIDIA nor Ascend"),
        (MODEL_FILE, "ascend_950pr", "No image is named"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_model_file_that_is_not_for_these_cards(text, hardware, cause):
    assert cause in refused(text, *ONE, "--tensor", "1", "--hardware", hardware)


MULTIPLYING = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPARKRUN.replace("runtime: vllm", "runtime: sglang"), "runs sglang"),
        ("services:\n\tllm: {}", "line 2: not valid YAML"),
        ("services: 3", "No `vllm serve` command"),
        ("services: &s {a: *s}", "nested deeper"),
        (f"a0: &a0 [1]\n{MULTIPLYING}services: {{a: *a40}}", "over 100000 values"),
        ("container: a\nkind: Pod", "no Compose file and no recipe"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_documents(text, cause):
    assert cause in refused(text, *ONE)
