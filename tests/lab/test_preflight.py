"""The preflight step, on lab hosts with real Docker."""

import json
import os

import pytest

from lab.configs import stack_config
from lab.deployment import output_of
from tests.support import RUNBOOK_STACKS, quick_config
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = pytest.mark.lab

ASKED = "asking the image's vLLM"
ASCEND = stack_config("ascend")


@pytest.fixture(scope="module")
def shared(deploy_for_module):
    return deploy_for_module(ASCEND, pulumi=False)


@pytest.fixture
def preflight(shared):
    def run(passes, **sections):
        shared.replace_config(merge_patch(ASCEND, sections))
        return output_of((shared.step_passes if passes else shared.step_refuses)("preflight"))

    return run


def args(**flags):
    return {"args": {name.replace("_", "-"): value for name, value in flags.items()}}


@pytest.mark.parametrize("stack", [name for name in RUNBOOK_STACKS if name != "ascend"])
def test_shipped_stacks_pass(deploy, stack):
    c = deploy(stack, pulumi=False)
    done = c.step_passes("preflight")
    warned = {line.rpartition("[")[2].rstrip("]") for line in done.stdout.splitlines()}
    expected = {"h800": {"ray-auth"}, "spark": {"ray-auth"}, "ascend-deepseek": {"rank-probe"}}
    assert warned == expected.get(stack, set()), done.stdout


def test_the_image_is_asked_once_and_no_container_is_left(preflight, shared):
    assert "warning" not in preflight(True)
    assert ASKED not in preflight(True, serve=args(max_model_len=4096, seed=7, dtype="bfloat16"))
    assert shared.containers("head") == shared.containers("worker") == []


def test_bad_flags_are_all_named_from_the_cache(preflight):
    preflight(True)
    output = preflight(False, serve=args(max_modle_len=1, dtype="bfloat61", seed="many", device="npu"))
    assert ASKED not in output
    assert output.count("there is no --max-modle-len. The nearest is --max-model-len.") == 1
    assert "The nearest is bfloat16" in output
    assert "--seed takes a number, not many" in output
    assert "there is no --device" in output


def test_a_value_that_the_cache_cannot_judge_goes_to_the_parser(preflight):
    preflight(True)
    assert "invalid int value: '1.5'" in preflight(False, serve=args(seed=1.5))
    assert ASKED in preflight(True, serve=args(max_model_len="32k"))
    assert ASKED not in preflight(True, serve=args(max_model_len="32k"))


def test_an_older_image_lacks_the_architecture_and_the_launch_mode(preflight, shared):
    old = "quay.io/ascend/vllm-ascend:v0.11.0"
    for host in ("head", "worker"):
        shared.lab.load_image(host, shared.lab.build_image(old))
    parallel = {"tensor": 16, "data": 1, "backend": "mp"}
    output = preflight(False, container={"image": old}, serve={"parallel": parallel})
    assert "vLLM 0.11.0 does not know the architecture Qwen3_5MoeForConditionalGeneration" in output
    assert "there is no --nnodes. Set serve.parallel.backend to ray" in output
    assert "--node-rank" not in output


def test_the_newest_vllm_is_asked_and_takes_spellings_that_its_help_hides(preflight, shared):
    newest = "quay.io/ascend/vllm-ascend:latest"
    for host in ("head", "worker"):
        shared.lab.load_image(host, shared.lab.build_image(newest))
    flags = args(enable_prefix_caching=False, disable_lora=True, max_modle_len=1)
    output = preflight(False, container={"image": newest}, serve=flags)
    assert output.count("[flag]") == 1 and "there is no --max-modle-len" in output


def test_options_that_docker_refuses_are_found_on_each_host(preflight, shared):
    shared.lab.on("head", ["mkdir", "-p", "/srv/extra"])
    output = preflight(False, container={"mounts": ["/srv/extra:/extra"]})
    assert "worker: the container does not start" in output and "/srv/extra" in output
    assert "head: the container" not in output


def test_memory_is_judged_by_the_real_cards_and_can_be_waived(preflight):
    tight = args(gpu_memory_utilization=0.3)
    output = preflight(False, serve=tight)
    assert "of its 61.0 GiB" in output and "raise gpu-memory-utilization to 0.55" in output
    assert "[memory]" not in preflight(True, serve=tight, checks={"waive": ["memory"]})


def test_patches_are_applied_before_judging_and_need_their_file(preflight):
    patches = {"config.json": {"text_config": {"max_position_embeddings": 1000}}, "tokeniser.json": {"a": 1}}
    output = preflight(False, model={"patches": patches})
    assert "above the model's context of 1000" in output
    assert "model.patches edits tokeniser.json" in output


def test_a_link_that_leaves_the_mounts_is_found(preflight, shared):
    shared.lab.on("worker", "mkdir -p /srv/blobs && echo {} > /srv/blobs/1")
    link = shared.lab.path("worker", ASCEND["model"]["path"] + "/vocab.json")
    link.symlink_to("/srv/blobs/1")
    try:
        assert "worker: the container cannot open 1 of the files" in preflight(False)
    finally:
        link.unlink()


def overlay(shared, name, target, files):
    """Mounts that change what the image holds."""
    for host in ("head", "worker"):
        for file, text in files.items():
            path = shared.lab.path(host, f"/srv/{name}/{file}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return {"mounts": [f"/srv/{name}:{target}"]}


def test_a_tokenizer_of_transformers_5_is_refused_by_4(preflight, shared):
    metadata = {"transformers-4.57.1.dist-info/METADATA": "Name: transformers\nVersion: 4.57.1\n"}
    output = preflight(
        False,
        container=overlay(shared, "old", "/opt/old", metadata),
        serve={"env": {"PYTHONPATH": "/opt/engine:/opt/old"}},
        model={"patches": {"tokenizer_config.json": {"tokenizer_class": "TokenizersBackend"}}},
    )
    assert "TokenizersBackend needs transformers 5, not the image's 4.57.1" in output


def test_an_image_that_cannot_answer_only_warns(preflight, shared):
    broken = overlay(shared, "broken", "/opt/engine/vllm", {"__init__.py": "raise OSError('no libcuda')"})
    output = preflight(True, container=broken, serve=args(no_such_flag=1))
    assert "could not be asked (OSError: no libcuda)" in output


def test_unchecked_flags_are_announced_before_the_service_is_stopped(deploy):
    # The emulated vllm command finds its own code, but python3 no longer does.
    cluster = deploy(quick_config(1, serve={"env": {"PYTHONPATH": "/nowhere"}}))
    warning = "provides the vllm command), so the flags are not checked"
    assert warning in cluster.up()

    cluster.configure(serve=args(max_num_seqs=8))
    assert "head: at the last preflight, the image's vLLM could not be asked" in cluster.preview()
    output = cluster.up()
    assert output.index(warning) < output.index("-stage ")


def test_an_image_without_python_is_refused(preflight, shared):
    no_python = overlay(shared, "home", "/root", {".bashrc": "PATH=/nowhere\n"})
    assert "has no python3" in preflight(False, container=no_python)


@pytest.mark.real
def test_real_vllm_answers(deploy):
    c = deploy(
        stack_config(hosts=stack_config()["hosts"][:1], serve={"parallel": None}), "real", pulumi=False
    )
    c.configure(serve=args(compilation_config={"no_such_key": 1}))
    first = output_of(c.step("preflight"))
    assert "Correct compilation-config" in first and first.count("[flag]") == 1 and "warning" not in first

    c.configure(serve=args(compilation_config=None, max_model_len=256, max_num_seqs=2, dtype="bfloat16"))
    c.configure(
        serve=args(gpu_memory_utilization=0.2, enable_prefix_caching=False, kv_cache_memory_bytes=2**27)
    )
    good = c.step("preflight")
    assert (good.returncode, output_of(good)) == (0, "")

    c.configure(serve=args(enforce_egaer=True, tool_call_parser="hermez"))
    bad = output_of(c.step("preflight"))
    assert "The nearest is --enforce-eager" in bad and ASKED not in bad
    [record] = os.listdir(c.file("head", "preflight"))
    facts = json.loads(c.file("head", f"preflight/{record}").read_text())["facts"]
    assert facts["rankHeader"] and facts["ray"] and "llama" in facts["modelTypes"]
    assert "LlamaForCausalLM" in facts["architectures"] and "middleware" in facts["options"]
