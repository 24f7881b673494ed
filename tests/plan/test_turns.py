"""The order of a rolling update, and what groups share."""

from hypothesis import given, settings
from hypothesis import strategies as st

from lab.configs import hosts, replicas_config, stack_plan_of
from vllm_cluster.plan.requests import shared
from vllm_cluster.plan.sharing import by_image, by_weights
from vllm_cluster.plan.turns import turns

NAMES = [host["name"] for host in hosts(4)]


def stack_on(placements):
    groups = {
        f"g{index}": {"hosts": names, "serve": {"parallel": {"data": len(names)}, "port": 9000 + index}}
        for index, names in enumerate(placements)
    }
    for index, group in enumerate(groups.values()):
        group["serve"]["ports"] = dict(
            zip(("group", "rpc", "master", "ray"), range(100 + 4 * index, 999), strict=False)
        )
    return stack_plan_of(replicas_config(4, router={"hosts": NAMES}) | {"groups": groups})


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from(NAMES), min_size=1, max_size=2, unique=True), min_size=1, max_size=5),
    st.sets(st.sampled_from([f"g{index}" for index in range(5)])),
    st.sets(st.sampled_from(NAMES)),
)
def test_groups_stop_together_only_for_a_driver_and_idle_ones_go_first(placements, serving, new_driver):
    plans = stack_on(placements).groups

    order = turns(plans, serving, new_driver)

    assert sorted(plan.group for turn in order for plan in turn) == sorted(plan.group for plan in plans)
    changed = [[{node.name for node in plan.nodes} & new_driver for plan in turn] for turn in order]
    for name in new_driver:
        assert sum(any(name in hosts for hosts in turn) for turn in changed) <= 1
    for index, turn in enumerate(order):
        if not any(plan.group in serving for plan in turn):
            assert index == 0
        elif turn[1:]:
            assert all(
                any(own & other for other in changed[index] if other is not own) for own in changed[index]
            )


def test_one_step_brings_an_image_or_a_model_to_each_host_once():
    stack = stack_on([["head"], ["head", "worker"]])

    [with_image], [with_weights] = by_image(stack.groups), by_weights(stack.groups)

    for request in (shared.images_request(with_image), shared.weights_request(with_weights)):
        assert [host.name for host in request.hosts] == ["head", "worker"]
    first, second = stack.groups
    assert (first.head.weights_folder, second.head.weights_folder) == (None, first.head.folder)


def test_a_host_that_keeps_a_model_twice_gets_both_copies():
    third = {"hosts": [{"name": "head", "modelPath": "/fast/small"}], "serve": {"port": 9000}}
    stack = stack_plan_of(replicas_config(groups={"third": third}))

    request = shared.weights_request(stack.groups)

    assert {host.name: host.path for host in request.hosts} == {
        "head": "/models/small",
        "head (third)": "/fast/small",
        "worker": "/models/small",
    }
