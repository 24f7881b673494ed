"""Two replicas behind real HAProxy, through changes and faults, under 32 streaming clients.

The tests share one cluster, and the last destroys it.
"""

import signal
import subprocess
from collections import Counter

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import UP, eventually
from tests.streams import streaming

pytestmark = pytest.mark.lab

CLIENTS = 32
REPLICAS = {"cluster": {"hosts": ["head"]}, "second": {"hosts": ["worker"]}}
SMALL = stack_config("ascend", model={"path": "/data/small", "source": None}) | {
    "serve": {"parallel": {"tensor": 1}, "env": {"LAB_START_SECONDS": 0.3, "LAB_TOKEN_SECONDS": 0.25}}
}
ROUTED = SMALL | {"hosts": hosts(3), "groups": REPLICAS, "router": {"hosts": ["worker2"]}}


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    """It begins as a stack without groups. The second replica's host lacks the image and the weights."""
    cluster = deploy_for_module(ROUTED, weights_on=["head"], images_on=["head", "worker2"])
    cluster.replace_config(SMALL | {"hosts": hosts(1)})
    cluster.set_secret("apiKey", "sk-rolling-0123456789")
    cluster.up()
    cluster.before_groups = cluster.container_id("head")
    cluster.replace_config(ROUTED)
    cluster.first_review = cluster.up()
    return cluster


def under_load(cluster, act):
    """What it returns, and the requests by their outcome."""
    with streaming(cluster, CLIENTS, tokens=4) as outcomes:
        result = act()
    return result, Counter(outcome["kind"] for outcome in outcomes)


def starts(cluster):
    return [len(cluster.starts(host)) for host in ("head", "worker")]


def at_router(cluster):
    [router] = cluster.status()["routers"]
    return {name: group["state"] for name, group in router["groups"].items()}


def await_both(cluster):
    eventually(lambda: at_router(cluster) == {"cluster": "up", "second": "up"}, 180, every=1)


def test_a_single_cluster_becomes_a_group_without_a_restart(cluster):
    assert starts(cluster) == [1, 1] and cluster.container_id("head") == cluster.before_groups
    assert "Downtime: none." in cluster.first_review
    outputs, model = cluster.outputs(), cluster.plan.spec.model.served_name
    assert (outputs["url"], outputs["models"]) == ("http://192.0.2.13:8080/v1", [model])
    assert outputs["groups"]["second"] == {"url": cluster.stack_plan.group("second").url, "model": model}
    assert cluster.ask()


def assert_rolls_without_a_failure(cluster):
    before = starts(cluster)

    printed, requests = under_load(cluster, cluster.up)

    assert set(requests) == {"whole"}, (requests, printed)
    assert starts(cluster) == [count + 1 for count in before]
    assert "Order: cluster, then second." in printed and "Downtime: none." in printed


def test_a_killed_up_leaves_no_group_drained_and_a_new_flag_then_fails_no_request(cluster):
    cluster.configure(serve={"env": {"LAB_START_SECONDS": 6}})
    before, quiet = starts(cluster), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    up = cluster.lab.popen([*UP, "--stack", cluster.stack], **quiet)
    eventually(lambda: starts(cluster)[0] > before[0], 300)
    up.send_signal(signal.SIGKILL)
    up.wait()

    await_both(cluster)
    assert starts(cluster)[1] == before[1]
    cluster.pulumi("cancel", "--yes")
    cluster.configure(serve={"args": {"max-num-seqs": 48}, "env": {"LAB_START_SECONDS": 0.3}})
    assert_rolls_without_a_failure(cluster)


def test_a_new_image_folder_and_driver_fail_no_request(cluster):
    image, folder = cluster.config["container"]["image"] + "-next", "/data/small-next"
    cluster.lab.load_image("head", cluster.lab.build_image(image, variant="next"))
    for host in ("head", "worker"):
        cluster.lab.on(host, ["cp", "-a", "--sparse=always", "/data/small", folder])
        cluster.lab.fault(host, "driver-version", "25.2.0")
    cluster.configure(
        container={"image": image}, model={"path": folder}, driver={"allow": ["install", "reboot"]}
    )

    assert_rolls_without_a_failure(cluster)

    for host in ("head", "worker"):
        assert cluster.lab.on(host, ["docker", "ps", "-q", "--filter", f"ancestor={image}"]).stdout
        assert any(word.endswith(folder) for word in cluster.starts(host)[-1]["argv"])
        assert "driver" in cluster.lab.path(host, "/etc/lab/installer.log").read_text()


def test_a_bad_change_fails_no_request_and_leaves_the_second_group_alone(cluster):
    def of_second():
        return (
            starts(cluster)[1],
            cluster.containers("worker"),
            cluster.file("worker", "staged.json").read_text(),
        )

    before = of_second()
    with cluster.configured(
        serve={"env": {"LAB_FAIL_START": "crash"}}, container={"ulimits": {"nofile": 9999}}
    ):
        printed, requests = under_load(cluster, cluster.up_fails)

    assert set(requests) == {"whole"}, (requests, printed)
    assert "Rolled back" in printed and of_second() == before
    await_both(cluster)


def test_a_lost_replica_cuts_only_the_streams_that_it_had_begun(cluster):
    def kill():
        cluster.kill_engine("head")
        cluster.await_serving(before[0] + 1)
        await_both(cluster)

    def cut_power():
        cluster.lab.crash("worker")
        eventually(lambda: at_router(cluster)["second"] == "down", every=1)

    before = starts(cluster)
    for fault in (kill, cut_power):
        _, requests = under_load(cluster, fault)
        assert set(requests) <= {"whole", "cut"} and requests["cut"] < CLIENTS, requests


def test_up_works_while_a_paused_groups_host_is_down(cluster):
    assert "worker" in cluster.up_fails()
    cluster.configure(groups={"second": {"paused": True}}, serve={"args": {"max-num-seqs": 40}})
    printed = cluster.up()
    assert "which only cluster serves then" in printed and "worker: not reached" in printed
    assert cluster.ask() and at_router(cluster) == {"cluster": "up"}
    cluster.unchanged()

    cluster.lab.boot("worker")
    eventually(lambda: cluster.pids("worker", "vllm serve"))
    assert "Drift: second: worker: it is not stopped" in cluster.up()
    assert not cluster.pids("worker", "vllm serve")

    cluster.configure(groups={"second": {"paused": None}})
    printed, requests = under_load(cluster, cluster.up)
    assert set(requests) == {"whole"} and "Downtime: none." in printed
    assert "40" in cluster.starts("worker")[-1]["argv"]
    await_both(cluster)


def test_a_group_is_removed_under_load_and_destroy_cleans_a_paused_one(cluster):
    cluster.configure(groups={"second": None}, hosts=hosts(3)[::2])
    printed, requests = under_load(cluster, cluster.up)
    assert set(requests) == {"whole"} and "groups.second: removed" in printed

    cluster.configure(groups={"cluster": {"paused": True}})
    assert "will no longer be served" in cluster.up()
    cluster.destroy()
    for host in cluster.lab.hosts:
        assert cluster.containers(host) == [] and not cluster.lab.path(host, "/var/lib/vllm-cluster").exists()
