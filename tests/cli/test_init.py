"""How `init --hosts` spreads a model, on hosts that answer from a table."""

from dataclasses import replace

import pytest
from typer.testing import CliRunner

from lab.models import MODELS
from tests.steps.fake import FakeHost, connect_to
from vllm_cluster.agent.host import inventory
from vllm_cluster.agent.preflight import model
from vllm_cluster.agent.weights import inspect
from vllm_cluster.cli import app, discovery
from vllm_cluster.cli.common import load_plan
from vllm_cluster.contract.cards import Inventory
from vllm_cluster.contract.preflight import ModelFolder

R1 = ModelFolder(MODELS["DeepSeek-R1"].config, None, [], 689 * 10**9, [])
QWEN_7B = {
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "vocab_size": 152064,
    "max_position_embeddings": 32768,
}
SMALL = ModelFolder(QWEN_7B, None, [], 15 * 10**9, [])


@pytest.fixture
def init(tmp_path, monkeypatch):
    """The last host alone has the model."""

    def init(count, folder, gib=80, problems=(), drivers=None):
        def host(number):
            driver = drivers[number - 1] if drivers else "580.65.06"
            return FakeHost(
                f"192.0.2.{number}",
                {
                    inventory.read: Inventory("nvidia", 8, ["vllm/vllm-openai:v0.18.0"], gib * 1024, driver),
                    inspect.problems: list(problems) if number == count else ["/m does not exist"],
                    model.read: folder,
                },
            )

        hosts = [host(number + 1) for number in range(count)]
        connect_to(monkeypatch, discovery, *hosts)
        monkeypatch.setattr(discovery, "effective_config", lambda _: {"user": "root"})
        argv = ["init", str(tmp_path), "--hosts", ",".join(one.name for one in hosts), "--model", "/m"]
        done = CliRunner().invoke(app, argv, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return load_plan(tmp_path / "Pulumi.main.yaml")

    return init


def shapes(stack):
    sizes = ((plan, plan.spec.serve.parallel) for plan in stack.groups)
    return [(len(plan.nodes), own.tensor, own.pipeline, own.data) for plan, own in sizes]


@pytest.mark.parametrize(
    ("count", "gib", "expected"),
    [
        (1, 140, [(1, 8, 1, 1)]),
        (3, 140, [(1, 8, 1, 1)] * 3),
        (2, 80, [(2, 8, 2, 1)]),
        (3, 80, [(3, 8, 3, 1)]),
        (4, 80, [(2, 8, 2, 1)] * 2),
        (5, 80, [(2, 8, 2, 1), (3, 8, 3, 1)]),
        (6, 80, [(2, 8, 2, 1)] * 3),
    ],
)
def test_there_are_as_many_replicas_as_fit(init, count, gib, expected):
    stack = init(count, R1, gib)

    assert shapes(stack) == expected
    assert stack.groups[0].group == "cluster" and stack.is_plain == (len(expected) == 1)
    heads = [plan.head.name for plan in stack.groups[:2]]
    assert [place.name for place in stack.routers] == ([] if stack.is_plain else heads)


def test_the_tensor_size_divides_the_models_heads(init):
    assert shapes(init(2, SMALL)) == [(1, 4, 1, 2)] * 2


@pytest.mark.parametrize(
    ("architecture", "task"),
    [("Qwen2ForCausalLM", "generate"), ("Qwen2Model", "embed"), ("Qwen2ForSequenceClassification", "rerank")],
)
def test_the_task_is_read_from_the_models_files(init, architecture, task):
    folder = ModelFolder(QWEN_7B | {"architectures": [architecture]}, None, [], SMALL.weight_bytes, [])

    assert init(1, folder).spec.model.task == task


def test_a_model_that_fits_nowhere_is_spread_over_all_hosts_with_a_note(init, tmp_path):
    assert shapes(init(2, R1, gib=24)) == [(2, 8, 2, 1)]
    assert "may not fit" in (tmp_path / "Pulumi.main.yaml").read_text()


@pytest.mark.parametrize(
    ("folder", "problems"),
    [
        (SMALL, ["/m/model-00002-of-00004.safetensors is missing"]),
        (ModelFolder(QWEN_7B, None, [], None, []), []),
        (ModelFolder({"model_type": "new"}, None, [], 10**9, []), []),
    ],
)
def test_without_a_size_each_host_gets_one_rank(init, folder, problems):
    stack = init(2, folder, problems=problems)

    assert stack.is_plain and shapes(stack) == [(2, 8, 1, 2)]


@pytest.mark.parametrize(
    ("drivers", "version", "note"),
    [
        (["25.10", "25.10"], "25.10", ""),
        (["580.65.06", None], "580.65.06", "No driver runs on 192.0.2.2"),
        (["580.65.06", "570.86.15"], None, "192.0.2.2 has 570.86.15"),
    ],
)
def test_the_driver_is_recorded_if_the_hosts_agree(init, tmp_path, drivers, version, note):
    driver = init(2, R1, drivers=drivers).spec.driver

    assert (driver.version, driver.allow) == (version, [])
    assert note in (tmp_path / "Pulumi.main.yaml").read_text()


@pytest.mark.parametrize(
    ("folder", "flag", "recorded"),
    [
        (SMALL, None, None),
        (R1, None, "quantization: fp8"),
        (replace(SMALL, files=["quant_model_description.json"]), "ascend", "quantization: ascend"),
    ],
)
def test_the_quantization_is_a_flag_only_where_vllm_needs_one(init, tmp_path, folder, flag, recorded):
    stack, text = init(2, folder), (tmp_path / "Pulumi.main.yaml").read_text()

    assert {plan.spec.serve.args.get("quantization") for plan in stack.groups} == {flag}
    assert recorded in text if recorded else "quantization" not in text
