"""What a role derives, and which prefill/decode stacks are refused."""

import pytest

from lab.configs import replicas_config, stack_config, stack_plan_of
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.plan import smg
from vllm_cluster.plan.requests import checks
from vllm_cluster.spec import SpecError

FLAG = "kv-transfer-config"
PORT = "VLLM_NIXL_SIDE_CHANNEL_PORT"
ASCEND = {"platform": "ascend", "container": {"image": "quay.io/ascend/vllm-ascend:v0.18.0"}}


def shipped(*patches):
    config = stack_config("prefill-decode")
    for patch in patches:
        config = merge_patch(config, patch)
    return stack_plan_of(config)


def on_decoder(**keys):
    return {"groups": {"decode-b": keys}}


def two_cards(group, cards):
    own = {"hosts": [{"name": group[-1], "devices": cards}], "serve": {"parallel": {"tensor": 2}}}
    return {"groups": {group: own}}


def test_nvidia_halves_get_nixl_and_rdma_on_one_host():
    stack = shipped()
    prefill, decode = stack.group("prefill-b").head, stack.group("decode-b").head

    assert prefill.launch.flags[FLAG] == {"kv_connector": "NixlConnector", "kv_role": "kv_producer"}
    assert decode.launch.flags[FLAG] == {
        "kv_connector": "NixlConnector",
        "kv_role": "kv_consumer",
        "kv_load_failure_policy": "recompute",
    }
    assert decode.env["VLLM_NIXL_SIDE_CHANNEL_HOST"] == "192.0.2.12"
    assert (prefill.env[PORT], decode.env[PORT]) == ("5600", "5664")
    assert decode.claim.ports == [5664, 8004]
    assert decode.container.devices == ["/dev/infiniband"]
    assert not decode.launch.names_interface("UCX_NET_DEVICES")
    [checked] = checks.request(stack.group("decode-b")).hosts
    assert checked.rdma and checked.spans_hosts


def test_ucx_follows_named_adapters_and_falls_back_to_the_nic():
    hosts = stack_config("prefill-decode")["hosts"]
    hosts[0]["adapters"] = ["mlx5_0", "mlx5_1:2"]
    assert shipped({"hosts": hosts}).groups[0].head.env["UCX_NET_DEVICES"] == "mlx5_0:1,mlx5_1:2"

    head = shipped({"fabric": {"rdma": False}}).groups[0].head
    assert head.launch.names_interface("UCX_NET_DEVICES") and head.container.devices == []


def test_ascend_halves_get_mooncake_a_port_for_each_card_and_one_tls_switch():
    stack = shipped(ASCEND, two_cards("decode-a", "4-5"), two_cards("decode-b", "6-7"))
    plan = stack.group("decode-b")

    assert plan.head.launch.flags[FLAG] == {
        "kv_connector": "MooncakeConnectorV1",
        "kv_role": "kv_consumer",
        "kv_port": 62096,
        "kv_load_failure_policy": "recompute",
        "kv_connector_extra_config": {
            "prefill": {"dp_size": 1, "tp_size": 4},
            "decode": {"dp_size": 1, "tp_size": 2},
        },
    }
    assert [port for port in plan.head.claim.ports if port > 61000] == [62096, 62097]
    assert "/etc/hccn.conf" in [mount.source for mount in plan.head.container.mounts]
    assert {(one.head.launch.fabric_tls, checks.request(one).tls) for one in stack.groups} == {(False, False)}
    assert shipped(ASCEND, {"fabric": {"tls": True}}).groups[0].head.launch.fabric_tls is True


def test_each_host_claims_the_ports_of_its_own_ranks():
    both = [{"name": name, "devices": "4-7"} for name in "ab"]
    groups = {"decode-a": None, "decode-b": {"hosts": both, "serve": {"parallel": {"data": 2}}}}
    nodes = shipped({"groups": groups}).group("decode-b").nodes

    assert [[port for port in node.claim.ports if port < 6000] for node in nodes] == [[5664], [5665]]
    assert nodes[1].env["VLLM_NIXL_SIDE_CHANNEL_HOST"] == "192.0.2.12"


@pytest.mark.parametrize("platform", [{}, ASCEND])
def test_another_group_restarts_none(platform):
    fewer, all_four = shipped(platform, {"groups": {"prefill-a": None}}), shipped(platform)
    assert [plan.revision for plan in fewer.groups] == [plan.revision for plan in all_four.groups[1:]]


def test_a_stacks_own_settings_are_merged_and_without_a_role_left_alone():
    own = {"kv_load_failure_policy": "fail", "kv_connector_extra_config": {"kv_lease_duration": 60}}
    merged = shipped(on_decoder(serve={"args": {FLAG: own}})).group("decode-b").head.launch.flags[FLAG]
    assert merged == {"kv_connector": "NixlConnector", "kv_role": "kv_consumer", **own}

    other = {"kv_connector": "LMCacheConnectorV1", "kv_role": "kv_both"}
    head = stack_plan_of(replicas_config(serve={"args": {FLAG: other}})).groups[0].head
    assert head.launch.flags[FLAG] == other and PORT not in head.env


def test_only_a_change_that_the_handshake_sees_makes_another_cache_format():
    def format_with(args):
        return shipped({"serve": {"args": args}}).routes[0].cache_format

    assert format_with({}) == format_with({"max-num-seqs": 8}) == format_with({"kv-cache-dtype": "auto"})
    assert format_with({}) != format_with({"kv-cache-dtype": "fp8"})


def test_each_split_model_has_an_smg_of_its_own_and_is_probed_in_its_own_pairs():
    other = {"model": {"path": "/data/code", "name": "it's $HOME"}, "serve": {"parallel": {"tensor": 4}}}
    stack = shipped({"groups": {"prefill-b": other, "decode-b": other}})

    assert [(split.model, split.port) for split in smg.splits(stack)] == [
        ("qwen3", 7400),
        ("it's $HOME", 7405),
    ]
    assert [(pair.prefill, pair.decode) for pair in smg.pairs(stack)] == [
        ("prefill-a", "decode-a"),
        ("prefill-b", "decode-b"),
    ]
    paused = shipped({"groups": {name: {"paused": True} for name in ("prefill-a", "prefill-b")}})
    assert smg.splits(paused) == smg.splits(shipped()) and not smg.pairs(paused)


@pytest.mark.parametrize(
    ("patches", "said"),
    [
        ([on_decoder(container={"image": "vllm/vllm-openai:v0.19.0"})], "decode-b.container.image: differs"),
        ([on_decoder(serve={"args": {"kv-cache-dtype": "fp8"}})], "args.kv-cache-dtype: differs"),
        ([two_cards("decode-b", "4-5")], "NIXL needs decode's to be the same as prefill's"),
        ([ASCEND, two_cards("prefill-a", "0-1")], "Mooncake needs prefill's to be the same as decode's"),
        ([ASCEND, two_cards("decode-b", "4-5")], "knows one shape for each role"),
        ([on_decoder(serve={"parallel": {"tensor": 2, "pipeline": 2}})], "cannot send KV to a pipeline"),
        ([{"model": {"task": "embed"}}], "the task embed has no decode phase"),
        ([{"container": {"image": "vllm/vllm-openai:v0.11.0"}}], "a role needs 0.13.0"),
        ([{"serve": {"tls": {"certFile": "/c", "keyFile": "/k"}}}], "Use router.tls"),
        ([on_decoder(serve={"args": {FLAG: {"kv_role": "kv_both"}}})], "makes this `kv_consumer`"),
        ([on_decoder(serve={"args": {FLAG: '{"kv_connector": "X"}'}})], "makes this `NixlConnector`"),
        ([ASCEND, on_decoder(serve={"args": {FLAG: "x"}})], "should be a map"),
        ([ASCEND, on_decoder(serve={"args": {FLAG: {"kv_port": "x"}}})], "Name a port"),
        ([on_decoder(serve={"args": {FLAG: {"engine_id": "1"}}})], "a new id at each start"),
        ([{"serve": {"env": {PORT: 5700}}}], "port 5700 on a, which the group prefill-a has"),
        ([on_decoder(serve={"env": {PORT: 8000}})], "port 8000 on b, which the group prefill-b has"),
        ([{"serve": {"env": {"VLLM_NIXL_SIDE_CHANNEL_HOST": "a"}}}], "derived from hosts[].clusterAddress"),
        ([{"router": {"smgPort": 29000}}], "Mooncake and the kernel take ports at random"),
        ([{"router": {"smgPort": 8078}}], "smg needs the ports 8078 to 8082, and router.port has 8080"),
        ([{"router": {"smgPort": 5660}}], "the group decode-a has 5664"),
    ],
)
def test_halves_that_could_not_work_together_are_refused(patches, said):
    with pytest.raises(SpecError) as refusal:
        shipped(*patches)
    assert said in str(refusal.value)
