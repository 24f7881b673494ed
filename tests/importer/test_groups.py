"""Servers that run together become groups. What a stack cannot express is refused by name."""

import json

import pytest

from tests.importer.importing import NVIDIA, ONE, TWO, fenced, imported, refused
from vllm_cluster.spec.stack import specs_of_groups


def half(role, flags="", connector="NixlConnector", **more):
    transfer = json.dumps({"kv_connector": connector, "kv_role": role, "engine_id": "1", **more})
    return f"vllm serve /m {flags} --kv-transfer-config '{transfer}'"


def layout(result):
    """For each group: its role, its hosts' last digits, its cards there, and its port."""
    return [
        (
            result.spec.groups[name].role,
            [host.address[-1] for host in own.hosts],
            own.hosts[0].devices,
            own.serve.port,
        )
        for name, own in specs_of_groups(result.spec).items()
    ]


def test_prefill_and_decode_on_one_host():
    page = fenced(
        f"# Prefiller\nCUDA_VISIBLE_DEVICES=2 VLLM_NIXL_SIDE_CHANNEL_PORT=5600 A=1 "
        f"{half('kv_both', '--port 8100')}\n"
        f"# Decoder\nCUDA_VISIBLE_DEVICES=3 "
        f"{half('kv_both', '--port 8200 --seed 1', kv_buffer_device='cpu')}\n"
        "python toy_proxy_server.py --port 8192"
    )
    result = imported(page, *ONE, *NVIDIA)
    assert layout(result) == [("prefill", ["1"], [2], 8100), ("decode", ["1"], [3], 8200)]
    prefill, decode = (own.serve for own in specs_of_groups(result.spec).values())
    assert (prefill.env, prefill.args, result.spec.router.port) == ({"A": "1"}, {}, 8192)
    assert (decode.env, decode.args) == ({}, {"seed": 1, "kv-transfer-config": {"kv_buffer_device": "cpu"}})


def test_a_half_that_spans_hosts():
    ranks = "-tp 8 -dp 2 -dpl 1"
    commands = [half("kv_producer", "-tp 8"), half("kv_consumer", ranks)]
    page = "".join(map(fenced, [*commands, half("kv_consumer", f"{ranks} -dpr 1 --headless")]))
    assert "Pass --hosts with 3 host(s)" in refused(page, *TWO, *NVIDIA)
    result = imported(page, "--hosts", "192.0.2.1,192.0.2.2,192.0.2.3", *NVIDIA)
    assert layout(result) == [("prefill", ["1"], None, 8000), ("decode", ["2", "3"], None, 8000)]


def test_two_examples_of_a_split_stay_apart():
    pair = "".join(fenced(half(role, "--seed N")) for role in ("kv_producer", "kv_consumer"))
    result = imported(
        f"## Small\n{pair.replace(' N', ' 1')}## Large\n{pair.replace(' N', ' 2')}", *TWO, *NVIDIA
    )
    assert (list(result.spec.groups), result.args) == (["prefill", "decode"], {"seed": 2})


COMPOSE = """\
services:
  a: {image: "vllm/vllm-openai:v1", command: /chat, ports: ["8000:8000"]}
  b: {image: "vllm/vllm-openai:v1", command: /other, ports: ["8001:8000"]}
"""


@pytest.mark.parametrize(
    "page",
    [
        "vllm serve /chat &\nsleep 9\nvllm serve /other --port 8001",
        "## Chat\n"
        + fenced("CUDA_VISIBLE_DEVICES=0 vllm serve /chat")
        + "## More\n"
        + fenced("CUDA_VISIBLE_DEVICES=1 vllm serve /other --port 8001"),
        fenced("vllm serve /chat") + fenced("vllm serve /other --port 8001 --task embed"),
        "docker run -d --gpus device=0 -p 8000:8000 vllm/vllm-openai:v1 /chat\n"
        "docker run -d --gpus device=1 -p 8001:8000 vllm/vllm-openai:v1 /other",
        COMPOSE,
        f"Save this:\n{fenced(COMPOSE)}Then start it.",
    ],
)
def test_servers_that_run_together(page):
    result = imported(page, *ONE, *NVIDIA)
    assert layout(result) == [(None, ["1"], [0], 8000), (None, ["1"], [1], 8001)]
    assert [group.model.path for group in result.spec.groups.values()] == ["/chat", "/other"]
    assert result.spec.groups["other"].model.task == ("embed" if "embed" in page else "generate")


def test_the_user_may_join_alternatives():
    page = fenced("vllm serve /chat -tp 2") + fenced("vllm serve /other --port 8001")
    assert not imported(page, *ONE, *NVIDIA).spec.groups
    result = imported(page, *ONE, *NVIDIA, "--launch", "1,2")
    assert layout(result) == [(None, ["1"], [0, 1], 8000), (None, ["1"], [2], 8001)]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (half("kv_producer"), "the prefill half of prefill/decode, with no decode command"),
        (
            "\n".join(half(role, connector="P2pNcclConnector") for role in ("kv_producer", "kv_consumer")),
            "use P2pNccl",
        ),
        ("vllm serve /m --port $2 -tp ${3}", "as arguments ($2, $3)"),
        ('vllm serve /m --ec-transfer-config \'{"ec_role": "ec_producer"}\'', "runs the encoder apart"),
        (f"{half('kv_both')} &\n{half('kv_both', '--port 1')}", "which is prefill and which decode"),
        ("vllm serve /m -pcp 2", "--prefill-context-parallel-size"),
        ("vllm serve /pictures --omni", "--omni serves pictures"),
        ("vllm serve /m --task reward", "gives rewards"),
        ("export CUDA_VISIBLE_DEVICES=0\nvllm serve /a &\nvllm serve /b --port 8001", "share card 0"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_a_stack_cannot_express(page, cause):
    assert cause in refused(page, *ONE, *NVIDIA)
