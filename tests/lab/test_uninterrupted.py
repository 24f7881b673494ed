"""One cluster through a stalled disk, a load test, a renamed NIC, a new key and every planned stop.

The last test destroys it.
"""

import json
import time

import pytest

from lab.configs import hosts
from lab.deployment import eventually, output_of
from tests.deployment import faults
from tests.streams import assert_drained, streaming
from tests.support import quick_config
from vllm_cluster.agent.supervisor.link import SILENCE_SECONDS

pytestmark = pytest.mark.lab

OLD, NEW = "sk-old-0123456789", "sk-new-0123456789"


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    config = quick_config(serve={"env": {"LAB_TOKEN_SECONDS": 0.05}, "timeouts": {"probe": 1}})
    config["hosts"][0]["interface"] = "eth0"
    cluster = deploy_for_module(config)
    cluster.set_secret("apiKey", OLD)
    cluster.up()
    return cluster


def test_a_stalled_disk_is_no_lost_host_and_a_frozen_supervisor_is(cluster):
    starts, engine = len(cluster.starts()), cluster.pids("worker", "vllm serve")
    # Whoever reads a FIFO waits, as for a disk that does not answer.
    hold = f"{cluster.node('head').folder}/hold.json"
    cluster.lab.on("head", ["mkfifo", hold])
    time.sleep(SILENCE_SECONDS + 2)
    assert cluster.pids("worker", "vllm serve") == engine != []

    supervisor = cluster.pids("head", ".pyz supervise")
    cluster.lab.on("head", ["kill", "-STOP", *supervisor])
    eventually(lambda: not cluster.pids("worker", "vllm serve"))

    cluster.lab.on("head", ["rm", hold])
    cluster.lab.on("head", ["kill", "-CONT", *supervisor])
    cluster.serves_again(starts + 1)


def test_the_fabric_is_loaded_under_a_service_only_when_told_to(cluster):
    starts = len(cluster.starts())
    refused = cluster.cli("fabric")
    assert refused.returncode == 2 and refused.stdout == ""
    assert "worker: the engine of" in refused.stderr and "--while-serving" in refused.stderr
    links = json.loads(cluster.cli("fabric", "--json", "--while-serving").stdout)["links"]
    assert links and all(link["gbit"] > 0 for link in links)
    assert len(cluster.starts()) == starts

    cluster.cli("stop", check=True)
    with faults(cluster, "worker closed-port 32768:60999"):
        done = cluster.cli("fabric", "--group", "cluster")
    assert done.returncode == 1 and "failed" in done.stdout, output_of(done)
    assert "head: TCP to 192.0.2.12" in done.stdout and "firewall" in done.stdout
    cluster.cli("start", check=True)


def test_a_renamed_nic_heals_unless_the_stack_names_it(cluster):
    def rename(host, name):
        cluster.lab.on(
            host, f"ip link set eth0 down && ip link set eth0 name {name} && ip link set {name} up"
        )
        cluster.kill_engine(host)

    starts = len(cluster.starts())
    rename("worker", "ens5")
    cluster.serves_again(starts + 1)
    assert cluster.starts("worker")[-1]["env"]["GLOO_SOCKET_IFNAME"] == "ens5"

    rename("head", "ens6")
    eventually(lambda: "hosts[].interface names eth0" in cluster.group().get("detail", ""))
    assert "192.0.2.11 is on ens6" in cluster.group()["detail"]
    cluster.configure(hosts=hosts(2))
    cluster.up()
    assert cluster.every_rank_answers()


def test_keys_rotate_under_load_without_a_restart(cluster):
    starts = len(cluster.starts())
    with streaming(cluster) as outcomes:
        cluster.set_secret("previousApiKey", OLD)
        cluster.set_secret("apiKey", NEW)
        printed = cluster.up()
    assert {outcome["kind"] for outcome in outcomes} == {"whole"}
    assert cluster.ask()

    cluster.pulumi("config", "rm", "previousApiKey")
    printed += cluster.up()
    cluster.api_key = OLD
    assert not cluster.ask()
    cluster.api_key = NEW
    assert cluster.ask()
    assert (len(cluster.starts()), cluster.phase()) == (starts, "serving")

    # A client's mistake brings a key into the access log.
    cluster.lab.run(["curl", "-s", f"{cluster.plan.origin}/health?{OLD}&{NEW}"], check=True)
    printed += cluster.cli("logs", check=True).stdout
    assert "/health?[secret]&[secret]" in printed and OLD not in printed and NEW not in printed


def test_no_planned_stop_cuts_a_stream(cluster):
    def change(**sections):
        cluster.configure(**sections)
        cluster.up()

    stops = [
        lambda: change(serve={"args": {"max-num-seqs": 64}}),
        lambda: cluster.cli("restart", check=True),
        lambda: change(container={"ulimits": {"nofile": 4096}}),
        lambda: (cluster.cli("stop", check=True), cluster.cli("start", check=True)),
        cluster.destroy,
    ]
    for stop in stops:
        with streaming(cluster) as outcomes:
            stop()
        assert_drained(outcomes)
