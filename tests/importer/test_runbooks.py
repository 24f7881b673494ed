"""The five runbooks import as they are, and plan as the shipped stacks do."""

import pytest

from lab.configs import plan_of, stack_config
from tests.importer.importing import imported
from tests.support import SHARED
from vllm_cluster.contract.codec import to_json

ABSENT = None
MEDIA = {"--allowed-local-media-path": ("/", ABSENT)}
SPARK_MODEL = "/model/Qwen3.6-35B-A3B-Opus-abliterated-FP8"

# Every way in which a shipped stack departs from its runbook, as (imported, shipped).
DIFFERENCES = {
    ("000-spark-ray", "spark"): {
        "--served-model-name": (SPARK_MODEL, "vllm"),
        "patches": ([], ["tokenizer_config.json"]),
    },
    ("001-h800-ray", "h800"): {
        "NCCL_DEBUG": ("TRACE", "INFO"),
        "VLLM_ALLOW_LONG_MAX_MODEL_LEN": ("1", ABSENT),
        "weights": (
            "/data/docker/deepseek/model-cache/deepseek-ai/DeepSeek-R1",
            "/model-cache/deepseek-ai/DeepSeek-R1",
        ),
    },
    ("002-ascend-qwen-dp", "ascend"): {
        **MEDIA,
        "--speculative-config": (
            {"enforce_eager": True, "method": "qwen3_5_mtp", "num_speculative_tokens": 3},
            {"enforce_eager": True, "method": "mtp", "num_speculative_tokens": 3},
        ),
        "OMP_NUM_THREADS": ("100", "1"),
        "VLLM_USE_V1": ("1", ABSENT),
    },
    ("003-ascend-deepseek-dp", "ascend-deepseek"): {"patches": ([], ["config.json"])},
    ("004-ascend-single", "ascend-single"): {
        **MEDIA,
        "weights": ("/run/qwen3.5-35B-A3B/35B-A3B", "/data/Qwen3.5-35B-A3B"),
        "cards": ([0, 1, 2, 3], [4, 5, 6, 7]),
        "HCCL_IF_BASE_PORT": (ABSENT, "60128"),
        # The shipped stack joins the runbook's two commands, where import takes the last.
        "--max-model-len": (ABSENT, 65536),
        "--max-num-batched-tokens": (ABSENT, 8192),
        "--max-num-seqs": (ABSENT, 128),
        "--trust-remote-code": (ABSENT, True),
        "--async-scheduling": (ABSENT, True),
        "--additional-config": (
            ABSENT,
            {"enable_cpu_binding": True, "multistream_overlap_shared_expert": True},
        ),
    },
}


def runbook(name):
    path = SHARED / f"runbooks/{name}.txt"
    if not path.exists():
        pytest.skip("the runbooks are not here")
    return [path]


def traits(node):
    launch, container = to_json(node.launch), to_json(node.container)
    return {
        **{f"--{name}": value for name, value in (launch["flags"] or {}).items()},
        **node.env,
        **{key: container[key] for key in ("image", "ipc", "shmMib", "privileged", "ulimits")},
        "mounts": [m["target"] for m in container["mounts"] if m["source"] != node.weights],
        "weights": node.weights,
        "cards": node.cards,
        "patches": list(launch["model"]["patches"]),
        **{key: launch[key] for key in ("role", "platform", "ray", "fabricTls")},
    }


@pytest.mark.parametrize(("name", "stack"), DIFFERENCES)
def test_the_plan_is_the_shipped_stacks_but_for_the_listed_differences(name, stack):
    shipped = plan_of(stack_config(stack))
    hosts = ",".join(node.cluster_address for node in shipped.nodes)
    plan = imported(runbook(name), "--hosts", hosts, "--image", shipped.spec.container.image).plan
    found = {}
    for ours, theirs in zip(map(traits, plan.nodes), map(traits, shipped.nodes), strict=True):
        pairs = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs}
        found |= {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    assert found == DIFFERENCES[name, stack]


def test_repairs_and_disagreements_are_told_and_the_key_is_not():
    result = imported(runbook("002-ascend-qwen-dp"), "--hosts", "a,b")
    assert "a backslash glued to a value (002-ascend-qwen-dp.txt:161)" in result.notes
    assert "a missing backslash (002-ascend-qwen-dp.txt:251)" in result.notes
    assert "--port is 11025 on the head and 11205 on worker" in result.notes
    assert result.notes.count("differs:") == 1
    assert "pulumi config set --secret apiKey" in result.notes
    assert "SK1234" not in result.text + result.notes


def test_the_driver_and_the_tls_switch_carry_over_and_a_link_to_another_model_does_not():
    result = imported(runbook("002-ascend-qwen-dp"), "--hosts", "a,b")
    driver = result.spec.driver
    assert (driver.version, driver.firmware, driver.allow) == ("25.5.2", "7.8.0.7.220", [])
    assert driver.packages.driver.path == "Ascend-hdk-910b-npu-driver_25.5.2_linux-aarch64.run"
    assert driver.packages.firmware.path == "Ascend-hdk-910b-npu-firmware_7.8.0.7.220.run"
    assert (result.spec.fabric.tls, result.spec.model.source) == (False, None)
    assert "{hub: modelscope, repo: Eco-Tech/Qwen3.5-35B-A3B-w8a8-mtp}" in result.notes


def test_a_link_to_the_served_model_is_its_source():
    source = imported(runbook("004-ascend-single"), "--hosts", "a").spec.model.source
    assert (source.hub, source.repo) == ("modelscope", "Qwen/Qwen3.5-35B-A3B")


def test_real_addresses_need_no_flag():
    result = imported(runbook("003-ascend-deepseek-dp"))
    assert [host.address for host in result.spec.hosts] == ["192.0.2.234", "192.0.2.233"]
    assert "Edits go in model.patches" in result.notes
