"""Hosts are shared: with other stacks, and with containers that someone started by hand."""

import json

import pytest

from lab.deployment import eventually, output_of
from tests.by_hand import IDLE, container
from tests.deployment import faults
from tests.support import quick_config
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = pytest.mark.lab

NPU_SMI = "/usr/local/bin/npu-smi"


def on_cards(devices, port):
    return quick_config(
        1,
        platform="ascend",
        hosts=[{"name": "head", "address": "192.0.2.11", "devices": devices}],
        container={"image": "quay.io/ascend/vllm-ascend:v0.18.0rc1"},
        serve={"port": port, "parallel": {"tensor": 2}},
    )


@pytest.mark.long
def test_stacks_share_a_host_and_take_turns_on_the_same_cards(deploy):
    first = deploy(on_cards("0-1", 8000))
    first.up()
    second = first.beside("second", on_cards("1-2", 8000))

    refusal = second.up_fails()
    assert f"claimed by the cluster {first.plan.cluster}" in refusal

    second.replace_config(on_cards("4-5", 8001))
    second.up()
    assert first.ask() and second.ask()
    seen = second.lab.on("head", ["docker", "exec", second.plan.head.container.name, "ls", "/dev"]).stdout
    assert [name for name in seen.split() if name[-1].isdigit() and "davinci" in name] == [
        "davinci4",
        "davinci5",
    ]

    assert first.cli("stop").returncode == 0
    first.lab.crash("head")
    first.lab.boot("head")
    eventually(second.ask)
    assert not first.ask()
    assert "stopped on purpose" in first.unchanged()

    first.lab.on("head", ["docker", "rm", "-f", first.plan.head.container.name])
    assert "left so" in first.up()

    second.replace_config(on_cards("0-1", 8000))
    second.up()
    refused = first.cli("start")
    assert refused.returncode == 1 and second.plan.cluster in refused.stderr
    second.destroy()
    assert first.cli("start").returncode == 0
    assert first.ask()
    first.unchanged()


@pytest.mark.long
def test_an_idle_container_keeps_its_cards_until_it_is_taken_over(deploy):
    cluster = deploy(merge_patch(on_cards("0-1", 8000), {"serve": {"timeouts": {"join": 10}}}))
    mapped = ["--device=/dev/davinci1", "--device=/dev/davinci_manager", "-v", f"{NPU_SMI}:{NPU_SMI}"]

    def npu_smi(name):
        return cluster.lab.on("head", ["docker", "exec", name, NPU_SMI, "info"], check=False).stdout

    with container(cluster, "head", "idle", IDLE, *mapped):
        assert "910B3" in npu_smi("idle")
        assert "the container idle runs unprivileged with NPU 1." in cluster.step_refuses("checks").stderr
        with faults(cluster, "head device-share"):
            cluster.step_passes("checks")

        with cluster.configured(checks={"waive": ["cards-kept"]}):
            assert "another container keeps one of NPU 0, 1" in cluster.up_fails()

        cluster.configure(container={"takeOver": ["idle"]})
        cluster.up()
        assert cluster.ask()

    # One that comes while the engine has the cards cannot have taken them.
    with container(cluster, "head", "later", IDLE, *mapped):
        assert "-8020" in npu_smi("later")
        assert "[cards-kept]" in cluster.step_passes("checks").stdout
        assert cluster.cli("stop").returncode == 0
        eventually(lambda: "910B3" in npu_smi("later"))


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    """The first of its tests makes it serve, and the last destroys it."""
    return deploy_for_module(quick_config(1))


def docker(cluster, *arguments):
    return cluster.lab.on("head", ["docker", *arguments]).stdout


def manual(cluster, name, *options):
    image = cluster.config["container"]["image"]
    idle = ["--network", "none", *options, "--entrypoint", "sleep", image, "600"]
    docker(cluster, "create", "--name", name, *idle)


def state(cluster, name):
    [found] = json.loads(docker(cluster, "inspect", name))
    return found["State"]["Running"], found["HostConfig"]["RestartPolicy"]["Name"]


def test_a_manual_container_is_named_then_taken_over_and_put_back_on_failure(cluster):
    config = cluster.config
    run = ["docker", "run", "-d", "--name", "by-hand", "--restart", "always", "--network", "host"]
    serve = ["vllm", "serve", "/models/small", "--served-model-name", "small"]
    cluster.lab.on(
        "head", [*run, "-v", "/models:/models", "--entrypoint", "", config["container"]["image"], *serve]
    )
    eventually(cluster.ask)

    assert "by-hand" in cluster.step_refuses("checks").stderr
    assert cluster.ask()

    consent = merge_patch(config, {"container": {"takeOver": ["by-hand"]}})
    cluster.replace_config(merge_patch(consent, {"serve": {"env": {"LAB_FAIL_START": "crash"}}}))
    assert "put back the container by-hand" in cluster.up_fails()
    assert state(cluster, "by-hand") == (True, "always")
    eventually(cluster.ask)

    cluster.replace_config(consent)
    cluster.up()
    assert state(cluster, "by-hand") == (False, "no")
    assert cluster.ask()


def test_a_container_that_a_stop_would_delete_is_refused(cluster):
    manual(cluster, "fleeting", "--rm")
    docker(cluster, "start", "fleeting")
    cluster.configure(container={"takeOver": ["fleeting"]})
    assert "[take-over]" in cluster.step("checks").stderr
    assert "stopping it would delete it" in cluster.step("endpoint").stderr
    assert state(cluster, "fleeting") == (True, "no") and cluster.ask()
    docker(cluster, "rm", "--force", "fleeting")


def test_a_stopped_container_loses_its_policy_and_gets_it_back_after_a_rollback(cluster):
    starts = len(cluster.starts())
    manual(cluster, "dormant", "--restart", "always")
    env = {"serve": {"env": {"LAB_FAIL_START": "crash"}}}
    cluster.replace_config(quick_config(1, container={"takeOver": ["dormant"]}, **env))
    text = cluster.up_fails()
    assert "Rolled back" in text and "put back the container dormant" in text
    assert state(cluster, "dormant") == (False, "always")
    cluster.serves_again(starts + 2)


def test_a_container_that_is_gone_does_not_keep_the_others_from_coming_back(cluster):
    manual(cluster, "gone", "--restart", "always")
    manual(cluster, "kept", "--restart", "always")

    def call(code):
        agent, folder = f"{cluster.plan.head.folder}/agent.pyz", cluster.plan.head.folder
        imports = "from vllm_cluster.agent.service.takeover import Folder, pending, put_back, stop"
        script = f"{imports}; folder = Folder({folder!r}); print({code})"
        return cluster.lab.on(
            "head", ["env", "-C", "/", f"PYTHONPATH={agent}", "python3", "-c", script]
        ).stdout

    call("stop(folder, ['gone']), stop(folder, ['kept'])")
    assert state(cluster, "kept") == (False, "no")
    docker(cluster, "rm", "gone")
    assert "gone no longer exists" in call("put_back(folder)")
    assert state(cluster, "kept") == (False, "always")
    assert call("pending(folder)").strip() == "{}"


def test_weights_that_change_under_the_service_are_warned_of(cluster):
    assert output_of(cluster.step("weights")) == ""
    cluster.lab.on("head", "echo >> /models/small/config.json")
    assert "`vllm-cluster restart` loads the new" in cluster.step("weights").stdout


def test_destroy_leaves_the_containers_of_others(cluster):
    cluster.destroy()
    assert sorted(cluster.containers("head")) == ["by-hand", "dormant", "kept"]
