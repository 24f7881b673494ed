"""The operator's commands, on two replicas behind real HAProxy."""

import json
import tarfile
from hashlib import sha256

import pytest

from lab.configs import replicas_config
from lab.deployment import eventually, output_of
from tests.streams import streaming

pytestmark = pytest.mark.lab

KEY = "sk-0123456789abcdef"
CONFIG = replicas_config(router={"hosts": ["head", "worker"]}, serve={"env": {"LAB_TOKEN_SECONDS": 0.05}})


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    cluster = deploy_for_module(CONFIG)
    cluster.set_secret("apiKey", KEY)
    cluster.up()
    return cluster


def succeeds(cluster, *arguments):
    done = cluster.cli(*arguments)
    assert done.returncode == 0, output_of(done)
    return done.stdout


def seen_by_routers(status):
    return [
        {name: route["state"] for name, route in router["groups"].items()} for router in status["routers"]
    ]


def test_status_and_check(cluster):
    status, checked = (json.loads(succeeds(cluster, command, "--json")) for command in ("status", "check"))

    assert (status["url"], status["notes"]) == (cluster.stack_plan.url, [])
    assert seen_by_routers(status) == [{"cluster": "up", "second": "up"}] * 2
    assert (checked["findings"], list(checked["hosts"])) == ([], ["head", "worker"])


def test_logs_and_the_bundle(cluster):
    def sources(*options):
        lines = map(json.loads, succeeds(cluster, "logs", "--json", *options).splitlines())
        return {(line["group"], line["host"]) for line in lines}

    assert sources() == {("cluster", "head"), ("second", "worker")}
    assert sources("--group", "router", "--host", "worker") == {("router", "worker")}

    succeeds(cluster, "diagnose", "--bundle")
    [bundle] = cluster.lab.project.glob("*.tar.gz")
    with tarfile.open(bundle) as archive:
        texts = {one.name.partition("/")[2]: archive.extractfile(one).read().decode() for one in archive}
    assert "server second" in texts["router/head/haproxy.cfg"] and texts["second/worker/engine.log"]
    everything = "".join(texts.values()).lower()
    assert KEY not in everything and sha256(KEY.encode()).hexdigest() not in everything


def test_restart_stop_and_start_fail_no_request(cluster):
    with streaming(cluster) as outcomes:
        succeeds(cluster, "restart")
        assert [len(cluster.starts(host)) for host in ("head", "worker")] == [2, 2]

        succeeds(cluster, "stop", "--group", "cluster")
        stopped = cluster.cli("status", "--json")
        succeeds(cluster, "start", "--group", "cluster")

    assert {outcome["kind"] for outcome in outcomes} == {"whole"}
    phases = [group["phase"] for group in json.loads(stopped.stdout)["groups"].values()]
    assert (stopped.returncode, phases) == (1, ["stopped", "serving"])
    both = [{"cluster": "up", "second": "up"}] * 2
    eventually(lambda: seen_by_routers(json.loads(succeeds(cluster, "status", "--json"))) == both)


def test_forgetting_a_dead_host_lets_destroy_work(cluster):
    cluster.lab.crash("worker")

    forgot = cluster.cli("forget", "worker", "--yes")

    assert forgot.returncode == 0 and "`paused: true` on the group second" in forgot.stderr
    cluster.destroy()
    assert cluster.containers("head") == []
