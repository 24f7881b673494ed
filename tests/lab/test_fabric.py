"""`vllm-cluster fabric`: TCP for real, and the vendors' tools as the lab emulates them."""

import json
import signal
import subprocess

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import eventually
from tests.deployment import faults
from tests.support import quick_config

pytestmark = pytest.mark.lab


def measured(cluster, *options):
    done = cluster.cli("fabric", "--json", *options)
    assert done.stdout, done.stderr
    links = json.loads(done.stdout)["links"]
    assert done.returncode == (0 if all(link["ok"] for link in links) else 1)
    return links, done.stderr


def slow(links):
    return [(link["from"], link["to"], link["adapter"]) for link in links if not link["ok"]]


def interrupt(cluster, once):
    # A test run in the background inherits an ignored SIGINT.
    argv = ["env", "--default-signal=INT", "vllm-cluster", "fabric", "--stack", cluster.stack]
    command = cluster.lab.popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    eventually(once)
    command.send_signal(signal.SIGINT)
    said = command.communicate(timeout=30)[0]
    assert command.returncode == 130 and "Traceback" not in said, said


def test_tcp_names_the_host_whose_link_is_slow(deploy):
    cluster = deploy(quick_config(3))
    # Otherwise the figures would be those of this machine's processors.
    for host in cluster.lab.hosts:
        cluster.lab.fault(host, "rate", "1gbit")
    links, said = measured(cluster)
    assert (len(links), slow(links)) == (3, []) and "All 3 links are fast enough." in said

    cluster.lab.fault("worker", "rate", "200mbit")
    links, said = measured(cluster)

    nic = links[0]["adapter"]
    assert slow(links) == [("head", "worker", nic), ("worker", "worker2", nic)]
    assert all(0.1 < link["gbit"] < 0.21 and link["expected_gbit"] == 1 for link in links[:2])
    assert f"worker's {nic} is slow both in and out" in said


def test_infiniband(deploy):
    serve = {"parallel": {"tensor": 8, "pipeline": 3}}
    cluster = deploy(stack_config("h800", hosts=hosts(3), serve=serve))
    with faults(cluster, "worker slow-port 2", "head half-rate 5"):
        links, said = measured(cluster)
    assert len(links) == 24
    assert {(link["gbit"], link["expected_gbit"]) for link in links if link["ok"]} == {(392, 400)}
    assert slow(links) == [
        ("head", "worker", "mlx5_2"),
        ("head", "worker", "mlx5_5"),
        ("worker", "worker2", "mlx5_2"),
        ("worker2", "head", "mlx5_5"),
    ]
    assert "worker's mlx5_2 is slow both in and out" in said
    assert "head's mlx5_5 runs at 200 Gbit/s, and other ports at 400" in said

    def running():
        return [pid for host in cluster.lab.hosts for pid in cluster.pids(host, "ib_write_bw")]

    with faults(cluster, "head test-hangs", "worker test-hangs"):
        interrupt(cluster, once=lambda: cluster.pids("head", "ib_write_bw"))
        eventually(lambda: not running(), 20)

    cluster.lab.on("worker", ["rm", "/usr/local/bin/ib_write_bw"])
    assert "worker: it has no ib_write_bw" in cluster.cli("fabric").stderr


@pytest.mark.long
def test_roce_between_two_sparks(deploy):
    cluster = deploy("spark")

    links, _ = measured(cluster)

    assert [(link["adapter"], link["gbit"]) for link in links] == [
        ("roceP2p1s0f1", 110),
        ("rocep1s0f1", 110),
    ] * 2
    assert slow(links) == []


def test_ascend(deploy):
    cluster = deploy("ascend")
    with faults(cluster, "worker half-rate 3", "head link-down 6"):
        links, said = measured(cluster)
    assert {(round(link["gbit"]), link["expected_gbit"]) for link in links if link["ok"]} == {(196, 200)}
    assert (len(links), {adapter for *_, adapter in slow(links)}) == (16, {"npu3", "npu6"})
    assert "worker's npu3 runs at 100 Gbit/s" in said and "head's npu6 is down" in said

    def on_cards():
        return [
            host
            for host in cluster.lab.hosts
            if [*cluster.lab.path(host, "/etc/lab").glob("npu/*/roce-test")]
        ]

    with faults(cluster, "head test-hangs"):
        interrupt(cluster, once=lambda: len(on_cards()) == 2)
        eventually(lambda: not on_cards() + cluster.pids("head", "roce_test"), 20)
    with faults(cluster, "worker card-busy 1"):
        assert "worker: NPU 1 is in use." in cluster.cli("fabric").stderr
