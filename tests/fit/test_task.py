"""Telling a model's task from its files and flags, and the flags that follow from them."""

import json

import pytest

from lab import models
from vllm_cluster.agent.engine.model_flags import needed_flags
from vllm_cluster.agent.preflight import model
from vllm_cluster.contract.launch import Adapter, Model
from vllm_cluster.fit.memory import estimate
from vllm_cluster.fit.task import adapter_findings, task_findings

EMBEDDER, RERANKER, CHAT = "all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2", "small"


def named(architecture, **more):
    return {"hf-overrides": {"architectures": [architecture], **more}}


def said(folder, task, flags):
    found = task_findings(task, model.read(str(folder), {}), flags)
    return "".join(f"{one.level} {one.check}: {one.message}" for one in found)


@pytest.mark.parametrize(
    ("name", "task", "flags"),
    [
        (CHAT, "generate", {}),
        (CHAT, "generate", named("ChatGLMModel")),
        (CHAT, "generate", named("UltravoxModel")),
        (CHAT, "generate", {"runner": "auto", "convert": "none", "task": "auto"}),
        (EMBEDDER, "generate", named("Qwen3ForCausalLM") | {"runner": "generate"}),
        (EMBEDDER, "generate", named("Qwen3ForCausalLM") | {"task": "generate"}),
        (EMBEDDER, "generate", named("Qwen3ForCausalLM") | {"config": "/flags.yaml"}),
        (EMBEDDER, "embed", {}),
        (EMBEDDER, "embed", named("Qwen3ForCausalLM")),
        (CHAT, "embed", {"runner": "pooling"}),
        (RERANKER, "rerank", {"runner": "pooling"}),
        (CHAT, "rerank", named("Qwen3ForSequenceClassification", classifier_from_token=["no", "yes"])),
        (CHAT, "rerank", named("JinaVLForRanking") | {"runner": "pooling"}),
    ],
)
def test_what_can_serve_passes(tmp_path, name, task, flags):
    models.install(tmp_path, name)
    assert said(tmp_path, task, flags) == ""


@pytest.mark.parametrize(
    ("name", "task", "flags", "level", "advice"),
    [
        (EMBEDDER, "generate", {}, "error", "pooling step. Set model.task to embed."),
        (CHAT, "generate", named("XLMRobertaModel"), "error", "Set model.task to embed."),
        (RERANKER, "generate", {}, "error", "Set model.task to rerank."),
        (RERANKER, "embed", {}, "error", "Set model.task to rerank."),
        (CHAT, "generate", {"runner": "pooling"}, "error", "to embed, or remove that flag"),
        (CHAT, "generate", {"task": "score"}, "error", "to rerank, or remove that flag"),
        (CHAT, "generate", {"convert": "embed"}, "error", "to embed, or remove that flag"),
        (CHAT, "generate", named("New") | {"runner": "pooling"}, "error", "to embed or rerank"),
        (CHAT, "embed", {"runner": "generate"}, "error", "to generate, or remove that flag"),
        (CHAT, "rerank", {}, "error", "hf-overrides"),
        (RERANKER, "rerank", {"hf-overrides": {"id2label": {"1": "b"}}}, "error", "several labels"),
        (CHAT, "embed", {}, "warning", "started as an embedder"),
        (EMBEDDER, "rerank", {}, "warning", "similarity"),
    ],
)
def test_a_wrong_task_is_told(tmp_path, name, task, flags, level, advice):
    models.install(tmp_path, name)
    text = said(tmp_path, task, flags)
    assert text.startswith(f"{level} task: ") and advice in text


@pytest.mark.parametrize("file", ["modules.json", "1_Pooling/config.json"])
def test_an_embedder_needs_both_pooling_files(tmp_path, file):
    models.install(tmp_path, EMBEDDER)
    (tmp_path / file).unlink()
    assert said(tmp_path, "embed", {}).startswith(f"error pooling: the model lacks {file}")


@pytest.mark.parametrize(
    ("name", "task", "flags", "vllm", "needed"),
    [
        (CHAT, "generate", {}, "0.18.0", {}),
        (EMBEDDER, "embed", {}, "0.18.0", {}),
        (RERANKER, "rerank", {}, "0.7.2", {}),
        (CHAT, "embed", {}, "0.18.0", {"runner": "pooling"}),
        (CHAT, "embed", {}, None, {"runner": "pooling"}),
        (CHAT, "embed", {}, "0.7.2", {"task": "embed"}),
        (CHAT, "embed", {"task": "embed"}, "0.11.0", {}),
    ],
)
def test_a_flag_is_added_only_where_vllm_needs_it(tmp_path, name, task, flags, vllm, needed):
    models.install(tmp_path, name)
    assert needed_flags(Model(str(tmp_path), task=task), flags, vllm) == needed


@pytest.mark.parametrize(
    ("config", "flags", "derived", "advice"),
    [
        ({"r": 16}, {}, None, ""),
        ({"r": 48}, {}, 64, ""),
        ({"r": 8, "rank_pattern": {"q_proj": 32}}, {}, 32, ""),
        ({"r": 48}, {"max-lora-rank": 128}, None, ""),
        ({"r": 48}, {"max-lora-rank": 32}, None, "Set that to 64"),
        ({"r": 600}, {}, 600, "at most 512"),
        ({"peft_type": "PROMPT_TUNING"}, {}, None, "gives no rank"),
    ],
)
def test_the_rank_of_an_adapter(tmp_path, config, flags, derived, advice):
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    served = Model("/m", adapters=(Adapter("a", str(tmp_path)),))

    found = [one.message for one in adapter_findings(model.adapter_ranks({"a": str(tmp_path)}), flags)]

    assert needed_flags(served, flags, "0.18.0").get("max-lora-rank") == derived
    assert [advice in message for message in found] == [True] * bool(advice)


def test_an_encoder_needs_its_weights_and_no_cache():
    shipped = models.MODELS[EMBEDDER]
    fit = estimate(shipped.config, {"dtype": "float32"}, 2**30)
    assert fit.cache == 0 and fit.weights == pytest.approx(shipped.total_bytes, rel=0.03)
