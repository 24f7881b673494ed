"""Each shipped stack's resources, their order and their options."""

import functools
import json
import re

import pytest

from components import Cluster, observation
from components.observation import Observation
from components.state import State
from lab.configs import plan_of, stack_config
from tests.components import engine
from tests.support import RUNBOOK_STACKS
from vllm_cluster.contract.container import DIGEST_LABEL
from vllm_cluster.plan.script import script_for
from vllm_cluster.remote import HostError
from vllm_cluster.steps.drift import Drift

HEAD, WORKER = "cluster-head-192.0.2.11", "cluster-worker-192.0.2.12"


@functools.cache
def resources_of(name, **secrets):
    return engine.run(lambda: Cluster("cluster", stack_config(name), **secrets), stack=name)


def seeing(seen, config=None, **secrets):
    config = config or stack_config("ascend")
    return engine.run(lambda: Cluster("cluster", config, observer=lambda *_: seen, **secrets))


def state_with(**containers):
    """By host: each container's id, by its number. The one called "other" has other options."""
    by_name = {}
    for node in plan_of(stack_config("ascend")).nodes:
        for number, id in containers.get(node.name, {}).items():
            label = {"label": DIGEST_LABEL, "value": id if id == "other" else node.container.digest}
            name = f"cluster-{node.identity}" + (f"+{number}" if number > 1 else "") + "-container"
            by_name[name] = {"id": id, "labels": [label]}
    return State(by_name)


def everything_before(recorded, label):
    direct = recorded.custom[label].after & set(recorded.custom)
    return direct.union(*(everything_before(recorded, other) for other in direct))


@pytest.mark.parametrize("name", [*RUNBOOK_STACKS, "lab"])
def test_checks_come_first_containers_last_and_workers_after_the_head(name):
    recorded = resources_of(name)
    head, *workers = labels = [f"cluster-{node.identity}" for node in plan_of(stack_config(name)).nodes]
    steps = [
        f"cluster-{step}"
        for step in ("checks", "admit", "images", "weights", "fabric", "preflight", "handover")
    ]

    assert recorded.custom["cluster-checks"].after == {f"{label}-folder" for label in labels}
    for earlier, later in zip(steps, [*steps[1:], f"{head}-container"], strict=True):
        assert earlier in recorded.custom[later].after
    assert {f"{label}-image" for label in labels} <= everything_before(recorded, "cluster-handover")
    for worker in workers:
        assert f"{head}-container" in recorded.custom[f"{worker}-container"].after
        assert f"{worker}-container" in recorded.custom[f"{head}-stage"].after
        assert {f"{head}-stage", f"{worker}-container"} <= recorded.custom[f"{worker}-stage"].after
    assert {f"{label}-stage" for label in labels} <= recorded.custom["cluster-endpoint"].after
    assert everything_before(recorded, "cluster-destroy-check") >= {
        label for label, found in recorded.custom.items() if label not in (*labels, "cluster-destroy-check")
    }


def test_options_that_keep_it_convergent():
    custom = resources_of("h800").custom
    container = custom[f"{WORKER}-container"]

    assert container.request.deleteBeforeReplace
    assert list(container.request.ignoreChanges) == ["ulimits", "uploads", "name"]
    assert WORKER in container.request.provider
    assert container.inputs["deviceRequests"] == [
        {"driver": "nvidia", "deviceIds": list("01234567"), "capabilities": ["gpu"]}
    ]
    assert (container.inputs["restart"], container.inputs["shmSize"]) == ("unless-stopped", 512 * 1024)
    assert custom[f"{WORKER}-image"].inputs["keepLocally"]
    assert {label for label, found in custom.items() if "delete" in found.inputs} == {
        f"{HEAD}-removal",
        f"{WORKER}-removal",
        "cluster-destroy-check",
    }


@pytest.mark.parametrize(
    ("known", "on_host", "name", "in_the_way"),
    [
        ({}, None, "-container", False),
        ({1: "aa"}, "aa", "-container", False),
        ({1: "other"}, None, "+2-container", False),
        ({1: "aa", 2: "other"}, "aa", "-container", False),
        ({9: "other", 10: "other"}, None, "+11-container", False),
        ({1: "aa", 2: "bb"}, None, "+2-container", False),
        ({1: "aa", 2: "bb"}, "aa", "-container", False),
        ({1: "other"}, "aa", "+2-container", True),
    ],
)
def test_a_changed_container_is_a_new_resource_and_a_known_one_is_kept(known, on_host, name, in_the_way):
    drift = Drift(containers={"head": on_host} if on_host else {})

    custom = seeing(Observation(drift=drift, state=state_with(head=known))).custom

    assert [label for label in custom if re.match(f"{HEAD}.*-container", label)] == [HEAD + name]
    assert custom["cluster-handover"].inputs["update"].startswith("handover aa") == in_the_way


def test_secrets_are_marked_and_stay_out_of_the_flags():
    custom = resources_of("ascend", api_key="KEY", hub_token="HUB").custom

    assert custom[f"{HEAD}-set-key"].inputs["stdin"]["value"] == "KEY"
    assert f"{WORKER}-set-key" not in custom
    assert custom["cluster-weights"].inputs["environment"]["value"] == {"VLLM_CLUSTER_HUB_TOKEN": "HUB"}
    assert json.loads(custom[f"{HEAD}-stage"].inputs["stdin"])["apiKey"] is True


def test_consent_adds_a_driver_step_for_each_host_before_the_fabric():
    config = stack_config("ascend", driver={"allow": ["install", "reboot"]})

    custom = engine.run(lambda: Cluster("cluster", config)).custom

    assert {f"{HEAD}-driver", f"{WORKER}-driver"} <= custom["cluster-fabric"].after
    assert "cluster-weights" in custom[f"{HEAD}-driver"].after


def test_up_on_placeholders_says_which_key_to_edit(monkeypatch):
    monkeypatch.setattr(observation, "is_mocked", lambda: False)
    monkeypatch.setattr("pulumi.runtime.is_dry_run", lambda: False)

    with pytest.raises(HostError, match=r"hosts\[0\].address, hosts\[1\].address: a placeholder"):
        observation.observe(plan_of(stack_config("h800")), [], State)


def test_each_resource_has_its_component_and_exactly_its_dependencies():
    config = stack_config("ascend", driver={"allow": ["install"]})
    recorded = seeing(Observation(), config, api_key="KEY")

    def short(label):
        return label.replace(HEAD, "head").replace(WORKER, "worker").removeprefix("cluster-")

    found = {
        short(label): (one.urn.split("$")[1].removeprefix("vllm-cluster:index:"), set(map(short, one.after)))
        for label, one in recorded.custom.items()
    }
    folders, drivers = {"head-folder", "worker-folder"}, {"head-driver", "worker-driver"}
    containers = {"head-container", "worker-container"}
    assert found == {
        **dict.fromkeys(["head", "worker", "head-removal", "worker-removal"], ("Host", set())),
        **{f"{host}-folder": ("Host", {f"{host}-removal"}) for host in ("head", "worker")},
        "destroy-check": ("DestroyCheck", {"endpoint"}),
        "checks": ("Checks", folders),
        "admit": ("Admit", {"checks"}),
        "images": ("Images", {"admit"}),
        **dict.fromkeys(["head-image", "worker-image"], ("Image", {"images"})),
        "weights": ("Weights", {"images"}),
        **dict.fromkeys(drivers, ("Driver", {"weights"})),
        "fabric": ("Fabric", {"weights", "head-image", "worker-image", *drivers}),
        "preflight": ("Preflight", {"fabric"}),
        "handover": ("Handover", {"preflight", *folders}),
        "head-container": ("Container", {"handover"}),
        "worker-container": ("Container", {"handover", "head-container"}),
        "head-stage": ("ServeProcess", containers),
        "head-set-key": ("ServeProcess", containers),
        "worker-stage": ("ServeProcess", {"worker-container", "head-stage"}),
        "endpoint": ("Endpoint", {"handover", "head-stage", "head-set-key", "worker-stage", *drivers}),
    }


def test_without_outputs_the_attributes_are_plain_and_the_state_keeps_the_config():
    recorded = resources_of("h800")
    cluster, kept = recorded.result, recorded.outputs[recorded.components["Cluster", "cluster"].urn]

    assert cluster.outputs["url"] == kept["url"] == "http://192.0.2.11:80/v1"
    assert (
        cluster.outputs["nodes"] == {"head": "head", "worker": "worker"} and "config" not in cluster.outputs
    )
    assert plan_of(json.loads(kept["config"])) == plan_of(stack_config("h800"))


def test_a_new_ascend_container_needs_no_capability_and_no_hccn_tool():
    inputs = resources_of("ascend").custom[f"{HEAD}-container"].inputs

    assert "capabilities" not in inputs
    assert [mount["source"] for mount in inputs["mounts"] if "tools" in mount["source"]] == [
        "/usr/local/Ascend/driver/tools"
    ]


def test_cdi_asks_for_each_gpu_by_name():
    config = stack_config("spark", container={"cdi": True})

    custom = engine.run(lambda: Cluster("cluster", config)).custom

    requests = custom["cluster-head-192.0.2.102-container"].inputs["deviceRequests"]
    assert requests == [{"driver": "cdi", "deviceIds": ["nvidia.com/gpu=0"]}]
    assert "--device nvidia.com/gpu=0" in script_for(plan_of(config)) and "--gpus" not in script_for(
        plan_of(config)
    )
