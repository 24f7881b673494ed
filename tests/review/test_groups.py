"""The review of a stack with groups: its order, and when it may say that nothing goes down."""

from dataclasses import replace

import pytest

from lab.configs import hosts, stack_config, stack_plan_of
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.contract.service import HostObservation
from vllm_cluster.contract.status import GroupStatus, NodeStatus, Status
from vllm_cluster.review import Running, deployed_of
from vllm_cluster.review.deployed import routers_of
from vllm_cluster.review.stack import GroupChange, StackRunning, review_stack

BASE = stack_config(
    "ascend",
    hosts=hosts(3),
    serve={"parallel": {"data": 1}},
    groups={"cluster": {"hosts": ["head"]}, "second": {"hosts": ["worker"]}},
    router={"hosts": ["worker2"]},
)
FLAG = {"serve": {"args": {"max-num-seqs": 128}}}
CONSENT = {"driver": {"allow": ["install", "reboot"]}}
OWN_MODEL = {"groups": {"second": {"model": {"path": "/data/code"}}}}
NO_ROUTER = {"router": None, "hosts": hosts(2)}
PAUSED = {"groups": {"second": {"paused": True}}}
NONE = "Downtime: none."


def runs(plan, down=(), old_driver=()):
    deployed = replace(deployed_of(plan, {}, "agent"), paused=plan.paused)
    serving = None if plan.group in down or plan.paused else plan.revision
    group = GroupStatus(active=plan.revision, last_good=plan.revision, serving=serving)
    status = Status(node=NodeStatus(guarded=True), group=group if serving else replace(group, down="gave up"))
    drift = {"driver": "too old"} if plan.head.name in old_driver else {}
    seen = {plan.head.name: HostObservation(drift, status=status)}
    return Running(deployed, 348, frozenset([plan.revision]), frozenset(deployed.containers.items()), seen)


def lines(change, before=(), **seen):
    old_config = merge_patch(BASE, dict(before))
    old, new = stack_plan_of(old_config), stack_plan_of(merge_patch(old_config, change))
    was = {plan.group: runs(plan, **seen) for plan in old.groups}
    groups = {plan.group: was.get(plan.group, Running()) for plan in new.groups}
    dropped = {name: running.deployed for name, running in was.items() if name not in groups}
    changes = [GroupChange(plan, groups[plan.group], deployed_of(plan, {}, "agent")) for plan in new.groups]
    text = review_stack(new, StackRunning(groups, dropped, routers_of(old)), changes)
    return text and text.split("\n  ")[1:]


def downtime(*arguments, **seen):
    [line] = [line for line in lines(*arguments, **seen) if line.startswith("Downtime:")]
    return line


def test_a_rolling_update():
    assert lines(FLAG) == [
        "serve.args.max-num-seqs: 64 -> 128",
        "Order: cluster, then second. Each is drained at the routers, changed, probed and put back.",
        "cluster: Restarts the engine on head. The container stays.",
        "second: Restarts the engine on worker. The container stays.",
        "Downtime: none.",
        "If it fails: the failed group rolls back to what serves now. The groups after it are not touched.",
    ]


@pytest.mark.parametrize("before", [{}, PAUSED, NO_ROUTER])
def test_an_unchanged_stack_has_no_review(before):
    assert lines({}, before) is None


def test_an_edit_of_one_group_names_it():
    found = lines({"groups": {"second": FLAG}})

    assert found[0] == "serve.args.max-num-seqs: 64 -> 128 (in second)" and NONE in found
    assert not any(line.startswith("cluster:") for line in found)


def test_a_group_that_is_down_goes_first_and_then_stands_in():
    found = lines(FLAG, down=["second"])

    assert found[1].startswith("Order: second, then cluster.") and NONE in found


@pytest.mark.parametrize(
    ("change", "before", "seen"),
    [
        (PAUSED, {}, {}),
        ({"groups": {"second": {"paused": False}}} | FLAG, PAUSED, {}),
        ({"groups": {"second": None}, "hosts": hosts(3)[::2]}, {}, {}),
        ({"groups": {"third": {"hosts": ["worker2"]}}}, {}, {}),
        ({"router": {"balance": "conversation"}}, {}, {}),
        ({"router": {"hosts": ["head"]}}, NO_ROUTER, {}),
        (CONSENT, {}, {"old_driver": ["head", "worker"]}),
    ],
)
def test_no_downtime(change, before, seen):
    assert downtime(change, before, **seen) == NONE


@pytest.mark.parametrize(
    ("change", "before", "seen", "words"),
    [
        (FLAG, OWN_MODEL, {}, "for qwen35, which only cluster serves then, about 6 minutes"),
        (FLAG, PAUSED, {}, "which only cluster serves then"),
        (FLAG, NO_ROUTER, {}, "for second, about 6 minutes"),
        (FLAG | {"router": {"hosts": ["head"]}}, NO_ROUTER, {}, "for cluster, about 6 minutes"),
        (FLAG, {}, {"down": ["cluster", "second"]}, "qwen35 is down now"),
        ({"model": {"name": "other"}}, {}, {}, "qwen35 will no longer be served"),
        (PAUSED, OWN_MODEL, {}, "code will no longer be served"),
        (PAUSED, NO_ROUTER, {}, "the URL of second stops answering"),
        ({"router": {"port": 9000}}, {}, {}, "must then use http://192.0.2.13:9000/v1"),
        (NO_ROUTER, {}, {}, "clients of http://192.0.2.13:8080/v1"),
        (
            CONSENT,
            {"router": {"hosts": ["worker2", "head"]}},
            {"old_driver": ["head"]},
            "reboot of head cuts",
        ),
    ],
)
def test_downtime_is_named(change, before, seen, words):
    assert words in downtime(change, before, **seen)


def test_replicas_on_one_host_stop_together_for_its_driver():
    groups = {
        name: {"hosts": [{"name": "head", "devices": cards}]}
        for name, cards in (("cluster", "0-3"), ("second", "4-7"))
    }
    before = {"groups": groups, "hosts": hosts(3)[::2], "serve": {"parallel": {"tensor": 4}}}

    found = lines(CONSENT, before, old_driver=["head"])

    assert found[1].startswith("Order: cluster and second together.") and NONE not in found


def test_a_split_model_is_down_only_while_its_last_decode_group_restarts():
    split = {"groups": {"cluster": {"role": "prefill"}, "second": {"role": "decode"}}}
    said = lines({"groups": {"cluster": FLAG}}, split)
    assert NONE in said and any("computes the prompts itself" in line for line in said)
    assert (
        "Last, a probe sends KV between each pair. If none moves, `up` fails, and the change stays." in said
    )
    assert "which only second serves then" in downtime(FLAG, split)
