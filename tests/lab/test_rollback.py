"""A failed change of containers or hosts goes back by itself, and either stack file converges afterwards."""

import os
import signal
import subprocess

import pytest

from lab.deployment import UP, eventually
from tests.support import quick_config

pytestmark = pytest.mark.lab

CRASH = {"env": {"LAB_FAIL_START": "crash"}}
# As the container's .bashrc, it lets the preflight pass.
CRASHES_AT_ONCE = "if grep -q 'supervis[e]' /proc/$$/cmdline; then echo no python here; exit 127; fi"
# A host that hears nothing goes back after these two and 20 s.
TIMEOUTS = {"drain": 2, "join": 15}


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    cluster = deploy_for_module(quick_config(serve={"timeouts": TIMEOUTS}))
    cluster.up()
    return cluster


def ids(cluster):
    return {host: cluster.container_id(host) for host in ("head", "worker")}


def assert_converges_without_a_restart(cluster, before):
    eventually(cluster.every_rank_answers)
    starts = len(cluster.starts())
    cluster.up()
    assert (ids(cluster), len(cluster.starts())) == (before, starts)
    for node in cluster.plan.nodes:
        name = node.container.name
        assert sorted(cluster.containers(node.name)) == [name, f"{name}-starter"]


def test_one_failed_change_of_container_after_another(cluster):
    before, url, engine = ids(cluster), cluster.plan.url, cluster.pids("head", "vllm serve")
    for host in before:
        cluster.lab.path(host, "/etc/crash").write_text(CRASHES_AT_ONCE)
    with cluster.configured(container={"mounts": ["/etc/crash:/root/.bashrc:ro"]}):
        printed = cluster.up_fails()
    assert "no host was switched to it" in printed and "no python here" in printed, printed
    assert cluster.pids("head", "vllm serve") == engine

    cluster.lab.load_image("head", cluster.lab.build_image("vllm-cluster-lab:next", "next"))
    too_hasty = {"port": 8001, "timeouts": {"start": 1}, "restartBudget": 1, "env": {"LAB_START_SECONDS": 9}}
    with cluster.configured(container={"image": "vllm-cluster-lab:next"}, serve=too_hasty):
        printed = cluster.up_fails()
    assert "Rolled back" in printed and f"again at {url}" in printed, printed
    assert '"start": 3600' in cluster.file("worker", "staged.json").read_text()

    assert_converges_without_a_restart(cluster, before)
    cluster.unchanged("--refresh")


def test_it_goes_back_with_the_operator_gone_and_over_a_reboot_and_can_be_tried_again(cluster):
    before, starts = ids(cluster), len(cluster.starts())
    cluster.file("head", "cache/kept").write_text("compiled")
    slow_crash = {"env": {"LAB_FAIL_START": "oom", "LAB_START_SECONDS": 4}}
    with cluster.configured(container={"ulimits": {"nofile": 4001}}, serve=slow_crash):
        up = cluster.lab.popen(UP, stdout=subprocess.DEVNULL, start_new_session=True)
        eventually(lambda: len(cluster.starts()) > starts, 180, every=0.1)
        os.killpg(up.pid, signal.SIGKILL)
        up.wait()
        cluster.power_cycle("worker", "head")
    eventually(cluster.every_rank_answers, 120)
    assert all(id.strip() in cluster.file(host, "container.json").read_text() for host, id in before.items())

    cluster.pulumi("cancel", "--yes")
    cluster.configure(container={"ulimits": {"nofile": 4001}})
    cluster.up()
    assert cluster.every_rank_answers()
    assert not set(ids(cluster).values()) & set(before.values())
    assert len(cluster.containers("worker")) == 2
    inspect = ["docker", "inspect", "-f", "{{json .HostConfig.Ulimits}}", cluster.plan.head.container.name]
    assert "4001" in cluster.lab.on("head", inspect).stdout
    assert cluster.file("head", "cache/kept").read_text() == "compiled"
    assert "going back" in cluster.file("head", "history.json").read_text()


def test_a_failed_change_of_hosts_goes_back_to_the_old_head(cluster):
    before, url, engine = ids(cluster), cluster.plan.url, cluster.pids("head", "vllm serve")
    hosts = [{"name": "renamed", "address": "192.0.2.12"}, {"name": "head", "address": "192.0.2.11"}]
    with cluster.configured(hosts=hosts, serve=CRASH):
        taken = cluster.plan.head.container
        cluster.lab.on("worker", ["docker", "create", "--name", taken.name, taken.image])
        assert "already in use" in cluster.up_fails()
        cluster.lab.on("worker", ["docker", "rm", taken.name])
        assert cluster.pids("head", "vllm serve") == engine

        printed = cluster.up_fails()
    assert f"again at {url}" in printed, printed

    with cluster.configured(observe=False):
        assert_converges_without_a_restart(cluster, before)
    cluster.destroy()
    assert cluster.containers("head") == cluster.containers("worker") == []
