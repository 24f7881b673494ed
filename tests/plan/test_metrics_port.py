"""Where the supervisors serve their metrics."""

import pytest

from lab.configs import emulated_config, plan_of, stack_plan_of
from tests.support import quick_config
from vllm_cluster.plan.metrics import port_of, target_of
from vllm_cluster.plan.warnings import stack_warnings
from vllm_cluster.spec import SpecError


def ports(plan):
    return {port_of(plan, node) for node in plan.nodes}


def on_one_host(**serve):
    groups = {"cluster": {"hosts": ["head"]}, "second": {"hosts": ["head"], "serve": {"port": 8001}}}
    return stack_plan_of(quick_config(1, groups=groups, serve=serve))


def test_the_port_stays_where_firewalls_and_scrapers_know_it():
    plan = plan_of(emulated_config())

    assert [target_of(plan, node) for node in plan.nodes] == ["192.0.2.11:28657", "192.0.2.12:28657"]
    assert ports(plan_of(quick_config(3, serve={"port": 9000}, container={"image": "other"}))) == {28657}


def test_stacks_and_groups_on_one_host_have_ports_of_their_own():
    stack = on_one_host()
    plans = [*stack.groups, plan_of(quick_config(1), "other")]

    assert len(set.union(*map(ports, plans))) == 3
    assert not any("metrics" in warning for warning in stack_warnings(stack))


def test_two_groups_with_one_port_are_warned_of():
    warnings = stack_warnings(on_one_host(metricsPort=9555))

    assert "metrics port 9555 on head" in warnings[-1] and "groups.second.serve.metricsPort" in warnings[-1]


def test_it_never_takes_a_port_of_the_engine():
    assert ports(plan_of(quick_config(1, serve={"port": 28657}))) == {28658}
    with pytest.raises(SpecError, match=r"serve\.metricsPort.*8000 is also serve\.port"):
        plan_of(quick_config(serve={"metricsPort": 8000}))


def test_naming_it_changes_no_revision():
    assert plan_of(quick_config(serve={"metricsPort": 9555})).revision == plan_of(quick_config()).revision


def test_a_head_listens_where_its_engine_does():
    plan = plan_of(quick_config(serve={"host": "::1", "metricsPort": 9555}))

    assert [target_of(plan, node) for node in plan.nodes] == ["[::1]:9555", "192.0.2.12:9555"]
