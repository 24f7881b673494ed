"""The resources of a stack with groups, and what each waits for."""

import json

import pytest
from pulumi import RunError

from components import Cluster
from components.observation import Observation
from components.state import State
from lab.configs import hosts, stack_config, stack_plan_of
from tests.components import engine
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.contract.service import HostObservation
from vllm_cluster.contract.status import GroupStatus, Status

GROUPS = {"cluster": {"hosts": ["head"]}, "second": {"hosts": ["worker"]}}
BASE = stack_config("ascend", serve={"parallel": {"data": 1}}, groups=GROUPS)
SECOND = "cluster.second-worker-192.0.2.12"
CONSENT = {"driver": {"allow": ["install", "reboot"]}}


def run(change=(), serving=("cluster", "second"), old_driver=(), state=None, base=BASE):
    def look(plan, _):
        group = GroupStatus(serving="r" if plan.group in serving else None)
        drift = {"driver": "too old"} if plan.head.name in old_driver else {}
        seen = {node.name: HostObservation(drift, status=Status(group=group)) for node in plan.nodes}
        return Observation(hosts=seen, state=state or State())

    config = merge_patch(base, dict(change))
    return engine.run(lambda: Cluster("cluster", config, observer=look), preview=False)


def waits_for(recorded, name):
    direct = recorded.custom[name].after & recorded.custom.keys()
    return direct.union(*(waits_for(recorded, other) for other in direct))


def state_after(recorded):
    return State(
        {name: engine.in_clear(found.inputs) | {"stdout": ""} for name, found in recorded.custom.items()},
        components={(found.kind, name): {} for (_, name), found in recorded.components.items()},
        types={name: found.urn.split("::")[2].split("$") for name, found in recorded.custom.items()},
    )


@pytest.fixture(scope="module")
def serving():
    return run(CONSENT)


def test_every_group_is_prepared_before_any_is_touched(serving):
    assert {"cluster-preflight", "cluster.second-preflight"} <= waits_for(serving, "cluster-handover")
    assert "cluster.second-checks" in waits_for(serving, "cluster-admit")
    assert "cluster-endpoint" in waits_for(serving, "cluster.second-handover")
    assert "cluster.second-endpoint" in waits_for(serving, "cluster-destroy-check")


def test_groups_that_do_not_serve_start_together_and_first():
    neither, only_first = run(serving=()), run(serving=["cluster"])

    assert "cluster-endpoint" not in waits_for(neither, "cluster.second-endpoint")
    assert "cluster.second-endpoint" not in waits_for(neither, "cluster-endpoint")
    assert "cluster.second-endpoint" in waits_for(only_first, "cluster-handover")


def test_a_drivers_change_waits_for_its_groups_turn():
    recorded = run(CONSENT, old_driver=["head", "worker"])

    assert "cluster-endpoint" in waits_for(recorded, f"{SECOND}-driver")
    assert "cluster.second-admit" in waits_for(recorded, "cluster-head-192.0.2.11-driver")


def test_replicas_share_the_steps_for_image_and_weights(serving):
    for step in ("images", "weights"):
        [name] = [name for name in serving.custom if name.endswith(f"-{step}")]
        request = json.loads(serving.custom[name].inputs["stdin"])
        assert [host["name"] for host in request["hosts"]] == ["head", "worker"]


def test_a_paused_group_keeps_every_resource_and_none_can_change(serving):
    paused = run(CONSENT | {"groups": {"second": {"paused": True}}}, state=state_after(serving))

    own = {name: found for name, found in serving.custom.items() if name.startswith("cluster.second-")}
    assert len(own) > 10
    for name, found in own.items():
        assert (paused.custom[name].urn, paused.custom[name].request.ignoreChanges) == (found.urn, ["*"])
    assert f"{SECOND}-removal" in waits_for(paused, f"{SECOND}-container")
    assert "cluster-endpoint" in waits_for(paused, "cluster.second-pause")


def test_cards_that_another_group_still_has_are_refused_with_the_way_to_move_them():
    whole = stack_config("ascend")
    state = state_after(run(base=whole))

    with pytest.raises(RunError, match=r"cards are still the group cluster.s. Set `paused: true` on second"):
        run(state=state)
    assert "cluster-endpoint" in run({"groups": {"second": {"paused": True}}}, state=state).custom


def test_the_outputs_name_each_group():
    config = merge_patch(
        BASE, {"hosts": hosts(3), "groups": {"code": {"hosts": ["worker2"], "model": {"path": "/c"}}}}
    )

    outputs = run(base=config).result.outputs

    assert (outputs["model"], outputs["models"]) == ("qwen35", ["qwen35", "c"])
    assert outputs["groups"]["code"] == {"url": stack_plan_of(config).group("code").url, "model": "c"}


def test_docker_comes_once_for_each_host_after_every_check_and_only_with_consent():
    router = {"router": {"hosts": ["head", "worker"]}}
    recorded = run(router | {"docker": {"allow": ["install"]}})

    asked = json.loads(recorded.custom["cluster-docker"].inputs["stdin"])["hosts"]
    assert [(host["name"], len(host["folders"])) for host in asked] == [("head", 2), ("worker", 2)]
    assert {"cluster-checks", "cluster.second-checks"} <= waits_for(recorded, "cluster-docker")
    for step in ("cluster-admit", "cluster.second-admit", "cluster.router-router_prepare"):
        assert "cluster-docker" in waits_for(recorded, step)
    assert "cluster-docker" not in run(router).custom
