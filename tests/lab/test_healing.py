"""With no operator and no Pulumi run, the group restarts once and serves again."""

import json

import pytest

from lab.configs import PARALLEL
from lab.deployment import eventually
from lab.disruptions import DISRUPTIONS
from tests.support import quick_config
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = pytest.mark.lab

WATCHFUL = {"probe": 1, "hang": 6}


def config_for(mode, **more):
    # The engine's core outlives its killed parent, as a real one can.
    serve = merge_patch({"timeouts": WATCHFUL, "env": {"LAB_ORPHAN": 1}}, more)
    if mode == "single":
        return quick_config(1, serve=serve)
    return quick_config(serve=serve | {"parallel": PARALLEL[mode]})


def assert_each_fault_costs_one_restart(cluster):
    names = [node.name for node in cluster.plan.nodes]
    last = names[-1]
    processes = {host: len(cluster.pids(host, "vllm")) for host in names}
    cases = [(name, "head" if name == "Docker restart" else last) for name in DISRUPTIONS]
    if len(names) == 1:
        cases.remove(("partition", last))
    else:
        cases.insert(0, ("killed engine", "head"))
    for done, (name, host) in enumerate(cases, start=len(cluster.starts()) + 1):
        DISRUPTIONS[name](cluster, host)
        cluster.serves_again(done)
        assert len(cluster.starts()) == done, f"{name} on {host}"
    assert {host: len(cluster.pids(host, "vllm")) for host in names} == processes


@pytest.mark.parametrize("mode", [pytest.param("single", marks=pytest.mark.long), "nnodes", "ray"])
def test_each_fault_costs_one_restart(deploy, mode):
    cluster = deploy(config_for(mode))
    cluster.up()
    assert_each_fault_costs_one_restart(cluster)


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    config = config_for("data-parallel", restartBudget=2, env={"LAB_FIRST_REQUEST_SECONDS": 2})
    cluster = deploy_for_module(config)
    cluster.up()
    return cluster


def test_each_fault_costs_data_parallel_ranks_one_restart_and_is_no_drift(cluster):
    assert_each_fault_costs_one_restart(cluster)
    cluster.unchanged()


def test_a_prefill_longer_than_the_hang_limit_is_no_hang(cluster):
    starts = len(cluster.starts())

    assert cluster.ask("prefill 10", seconds=60, rank=1)

    assert (len(cluster.starts()), cluster.phase()) == (starts, "serving")


def test_junk_on_the_supervisors_port_disturbs_nothing(cluster):
    starts = len(cluster.starts())
    junk = """
import contextlib, os, socket
address = ("192.0.2.11", 29400)
silent = [socket.create_connection(address) for _ in range(100)]
forged = b'00\\n' + b'0' * 64 + b' {"name": "worker", "phase": "exited"}\\n'
for data in (os.urandom(4096), b"x" * 5_000_000, b"\\n" * 1000, b"GET / HTTP/1.1\\r\\n\\r\\n", forged):
    with socket.create_connection(address, timeout=10) as stranger, contextlib.suppress(ConnectionError):
        stranger.sendall(data)
        while stranger.recv(4096):
            pass
"""
    cluster.lab.run(["python", "-c", junk], check=True)

    assert cluster.ask(rank=1)
    assert len(cluster.starts()) == starts
    cluster.kill_container("worker")
    cluster.serves_again(starts + 1)


def test_missing_weights_keep_the_group_down_with_the_reason_and_spend_nothing(cluster):
    starts = len(cluster.starts())
    cluster.lab.on("worker", "mkdir /aside && mv /models/small/*.safetensors /aside")
    cluster.kill_engine("head")

    eventually(lambda: cluster.group()["detail"] == "worker: /models/small holds no weights")

    assert (len(cluster.starts()), cluster.group()["failed_starts"]) == (starts, 0)
    cluster.lab.on("worker", "mv /aside/* /models/small")
    cluster.serves_again(starts + 1)


def test_weights_that_are_mounted_late_are_found(cluster):
    starts = len(cluster.starts())
    cluster.lab.on("worker", "mv /models/small /share && mkdir /models/small")
    cluster.kill_container("worker")
    eventually(lambda: "worker: " in cluster.group()["detail"])

    cluster.lab.on("worker", "mount --bind /share /models/small")

    cluster.serves_again(starts + 1)


def test_a_spent_budget_keeps_the_group_down_over_a_reboot_until_up(cluster):
    starts = len(cluster.starts("worker"))
    cluster.lab.fault("worker", "engine-fails")
    cluster.kill_engine("worker")
    eventually(lambda: cluster.phase() == "down")
    cluster.lab.mend("worker", "engine-fails")
    cluster.power_cycle("head")
    eventually(lambda: cluster.cli("status").stdout.count("idle") >= 2)

    status = cluster.cli("status", "--json")

    assert status.returncode == 1
    assert "2 starts in a row failed" in json.loads(status.stdout)["detail"]
    assert json.loads(status.stdout)["diagnosis"]["excerpt"]
    assert len(cluster.starts("worker")) == starts + 2
    assert "the service is down" in cluster.preview()
    cluster.up()
    assert cluster.ask()
