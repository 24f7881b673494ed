"""A group's own keys, and the rules between groups."""

import pytest

from lab.configs import hosts, plan_of, replicas_config, stack_config, stack_plan_of
from vllm_cluster.spec import SpecError, parse_spec
from vllm_cluster.spec.stack import config_of, specs_of_groups

EMBED = {"path": "/data/bge", "task": "embed"}


def on_cards(groups, count=2, **sections):
    serve = {"parallel": {"tensor": 4, "data": 1}}
    return stack_config("ascend", hosts=hosts(count), serve=serve, **sections) | {"groups": groups}


def specs(config):
    return specs_of_groups(parse_spec(config))


def faults(config):
    with pytest.raises(SpecError) as caught:
        parse_spec(config)
    return dict(caught.value.faults)


@pytest.mark.parametrize("stack", ["ascend", "h800", "spark"])
def test_naming_the_one_group_cluster_changes_no_plan(stack):
    plain = stack_config(stack)
    names = [host["name"] for host in plain["hosts"]]

    named = plan_of(plain | {"groups": {"cluster": {"hosts": names}}, "router": {"hosts": names}})

    assert named == plan_of(plain)


def test_a_patch_meets_a_flag_in_any_spelling_and_null_removes():
    patch = {
        "args": {"--max_num_seqs": "8", "quantization": None, "speculative-config.method": "ngram"},
        "env": {"HCCL_BUFFSIZE": None, "EMPTY": ""},
    }
    found = specs(on_cards({"a": {"hosts": "head"}, "b": {"hosts": ["worker"], "serve": patch}}))

    plain, patched = found["a"].serve, found["b"].serve
    assert (plain.args["max-num-seqs"], patched.args["max-num-seqs"]) == (64, 8)
    assert patched.args["speculative-config"] == plain.args["speculative-config"] | {"method": "ngram"}
    assert plain.args.keys() - patched.args.keys() == {"quantization"}
    assert patched.env == {name: value for name, value in plain.env.items() if name != "HCCL_BUFFSIZE"} | {
        "EMPTY": ""
    }


def test_a_group_with_its_own_model_inherits_neither_model_nor_serve():
    config = on_cards({"a": {"hosts": ["head"]}, "embed": {"hosts": ["worker"], "model": EMBED}})
    config["hosts"][1]["modelPath"] = "/elsewhere"

    embed = specs(config)["embed"]

    assert (embed.model.source, embed.serve.args, embed.hosts[0].model_path) == (None, {}, None)
    assert embed.container.image == config["container"]["image"]


def test_the_top_level_model_is_needed_only_by_a_group_that_inherits_it():
    config = replicas_config(model=None, groups={"cluster": {"model": EMBED}})
    assert list(faults(config)) == ["model"]

    config["groups"]["second"]["model"] = {"path": "/data/chat"}
    assert [spec.model.path for spec in specs(config).values()] == ["/data/bge", "/data/chat"]
    assert specs(config_of(parse_spec(config))) == specs(config)


def test_groups_stand_in_the_order_of_their_heads_however_the_map_is_sorted():
    groups = {"a": {"hosts": ["worker2"]}, "z": {"hosts": ["head"]}, "m": {"hosts": ["worker"]}}

    assert list(specs(on_cards(groups, 3))) == ["z", "m", "a"]


def test_groups_on_one_host_get_ports_that_no_other_group_moves():
    high = {"high": {"hosts": [{"name": "head", "devices": "4-7"}]}}
    alone = stack_plan_of(on_cards(high, 1)).group("high")

    both = stack_plan_of(on_cards(high | {"low": {"hosts": ["head"]}}, 1))

    assert both.group("high").revision == alone.revision
    assert not set(both.group("low").head.claim.ports) & set(alone.head.claim.ports)


def test_a_paused_groups_cards_are_free_for_another():
    groups = {"old": {"hosts": ["head"], "paused": True}, "new": {"hosts": ["head"]}}

    assert [plan.group for plan in stack_plan_of(on_cards(groups, 1)).active] == ["new"]


@pytest.mark.parametrize(
    ("sections", "key", "words"),
    [
        ({"groups": {"second": {"hosts": ["nobody"]}}}, "groups.second.hosts[0]", "Name one of head, worker"),
        ({"groups": {"second": {"hosts": "worker, worker"}}}, "groups.second.hosts[1]", "twice"),
        ({"groups": {"second": None}}, "hosts[1]", "in no group"),
        ({"groups": {"second": {"host": "worker"}}}, "groups.second.host", "Did you mean `hosts`?"),
        ({"groups": {"router": {"hosts": ["head"]}}}, "groups.router", "another name"),
        ({"groups": {"a b": {"hosts": ["head"]}}}, "groups.a b", "letters, digits"),
        ({"groups": {"third": {"hosts": ["worker"]}}}, "groups.third.serve.port", "second has the port 8000"),
        ({"groups": {"second": {"serve": {"prot": 1}}}}, "groups.second.serve.prot", "Did you mean `port`?"),
        (
            {"groups": {"second": {"serve": {"args": {"port": 1}}}}},
            "groups.second.serve.args.port",
            "derived",
        ),
        ({"groups": {"second": {"serve": {"args": {"a b": 1}}}}}, "groups.second.serve.args", "flag's name"),
        ({"groups": {"second": {"hosts": "head, worker"}}}, "groups.second.serve.parallel", "share equally"),
        (
            {"groups": {"second": {"model": EMBED | {"name": "small"}}}},
            "groups.second.model.name",
            "own name",
        ),
        ({"groups": {"second": {"role": "decode"}}}, "groups.second.role", "role prefill"),
        ({"router": {"hosts": ["nobody"]}}, "router.hosts[0]", "no host is called"),
        ({"router": {"port": 8000}}, "router.port", "the group cluster has the port"),
        ({"router": {"port": 7000}}, "router.metricsPort", "the group cluster has the port 8000"),
        ({"router": {"metricsPort": 8080}}, "router.metricsPort", "is router.port too"),
        ({"router": {"address": "192.0.2.12"}}, "router.address", "worker's own"),
        ({"serve": {"host": "127.0.0.1"}}, "groups.second.serve.host", "cannot reach"),
    ],
)
def test_a_fault_names_its_key(sections, key, words):
    assert words in faults(replicas_config(**sections))[key]


def test_groups_that_want_the_same_cards_are_refused():
    found = faults(on_cards({"a": {"hosts": ["head"]}, "b": {"hosts": ["head"]}}, 1))

    assert "devices: 4-7" in found["groups.b.hosts[0]"]
