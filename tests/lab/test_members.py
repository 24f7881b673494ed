"""Hosts come, go and change, runs are cut off and state is lost: each converges with no manual clean-up.

Each test starts from the hosts that the one before it left.
"""

import json
import os
import signal
import subprocess

import pytest

from lab.configs import PARALLEL
from lab.deployment import PULUMI, UP

pytestmark = pytest.mark.lab

UNKNOWN = "worker: runs this cluster already, but this state does not know of it"


@pytest.fixture(scope="module")
def third(cluster):
    cluster.lab.add_host("third", "192.0.2.13", weights=False, image=False)


def converge_on(cluster, members, machines=None):
    """`members` maps a name in the stack to the last number of its address."""
    hosts = [{"name": name, "address": f"192.0.2.{number}"} for name, number in members.items()]
    cluster.configure(hosts=hosts, serve={"parallel": {"data": len(hosts)}})
    cluster.up()
    assert cluster.every_rank_answers()
    for node, machine in zip(cluster.plan.nodes, machines or members, strict=True):
        assert sorted(cluster.containers(machine)) == [node.container.name + end for end in ("", "-starter")]


def served_revision(cluster):
    """The head's name in the stack is no longer that of its machine."""
    status = cluster.lab.path("head", f"{cluster.plan.head.folder}/status.json")
    return json.loads(status.read_text())["group"]["serving"]


def assert_clean(cluster, host):
    assert cluster.containers(host) == []
    assert not cluster.lab.path(host, "/var/lib/vllm-cluster").exists()


def test_a_container_that_pulumi_will_not_make_again_is_kept(cluster):
    before, image = cluster.container_id("worker"), cluster.plan.spec.container.image
    cluster.lab.on("worker", ["docker", "tag", image, "kept"])
    cluster.lab.on("worker", ["docker", "import", "-", image], input="\0" * 1024)
    try:
        cluster.step_passes("handover")
    finally:
        cluster.lab.on("worker", ["docker", "tag", "kept", image])

    assert cluster.container_id("worker") == before
    assert cluster.ask(rank=1)


def test_adding_a_host_as_the_head(cluster, third):
    converge_on(cluster, {"third": 13, "worker": 12, "head": 11})


def test_removing_the_head_while_one_host_is_renamed_and_another_readdressed(cluster, third):
    cluster.lab.add_address("worker", "192.0.2.22")
    converge_on(cluster, {"first": 11, "worker": 22}, machines=["head", "worker"])
    assert_clean(cluster, "third")
    assert UNKNOWN not in cluster.unchanged()


def test_another_mode(cluster):
    with cluster.configured(serve={"parallel": PARALLEL["ray"]}):
        cluster.up()
        assert cluster.ask() and cluster.pids("worker", "ray start")


def start_up_until(cluster, words):
    process = cluster.lab.popen(UP, stdout=subprocess.PIPE, text=True, start_new_session=True)
    assert any(all(word in line for word in words) for line in process.stdout)
    return process


def test_a_second_operator_with_separate_state_is_refused_while_the_mode_goes_back(cluster):
    other = {"PULUMI_BACKEND_URL": f"file://{cluster.lab.project}/other-state?create_dir=true"}
    cluster.lab.run([*PULUMI, "stack", "init", "--no-select", cluster.stack], env=other, check=True)
    cluster.configure(serve={"args": {"seed": 1}})
    first = start_up_until(cluster, ["cluster-checks", "updating"])
    first.send_signal(signal.SIGSTOP)

    second = cluster.lab.run([*UP, "--stack", cluster.stack], env=other)

    first.send_signal(signal.SIGCONT)
    first.communicate()
    assert (first.returncode, second.returncode != 0) == (0, True)
    assert "is changing this cluster" in second.stdout + second.stderr
    assert cluster.ask(rank=1) and not cluster.pids("worker", "ray start")


@pytest.mark.parametrize(
    ("stack_kib", "words", "number"),
    [
        (9001, ["cluster-handover", "updating"], signal.SIGINT),
        (9002, ["worker", "-container", "creating"], signal.SIGKILL),
        pytest.param(9003, ["cluster-endpoint", "starting"], signal.SIGKILL, marks=pytest.mark.long),
    ],
)
def test_an_interrupted_up_is_finished_by_the_next(cluster, stack_kib, words, number):
    cluster.configure(container={"ulimits": {"stack": stack_kib * 1024}})
    process = start_up_until(cluster, words)
    os.killpg(process.pid, number)
    process.communicate()
    if number == signal.SIGKILL:
        cluster.pulumi("cancel", "--yes")

    cluster.up()

    assert cluster.ask(rank=1)
    assert served_revision(cluster) == cluster.plan.revision
    if number == signal.SIGKILL:
        cluster.unchanged()


def test_after_lost_state_a_preview_warns_and_up_takes_its_containers_back(cluster):
    cluster.pulumi("stack", "rm", "--force", "--yes", "--preserve-config")
    cluster.lab.run([*PULUMI, "stack", "init", cluster.stack], check=True)

    assert UNKNOWN in cluster.preview()
    converge_on(cluster, {"first": 11, "worker": 22}, machines=["head", "worker"])


def test_replacing_a_machine_that_is_still_up_under_the_same_name(cluster, third):
    converge_on(cluster, {"first": 11, "worker": 13}, machines=["head", "third"])
    assert_clean(cluster, "worker")


def test_forgetting_a_dead_host_lets_up_work_and_the_host_can_come_back(cluster, third):
    cluster.lab.crash("third")

    forgot = cluster.cli("forget", "worker", "--yes")

    assert forgot.returncode == 0, forgot.stderr
    [backup] = cluster.lab.project.glob("*.backup.json")
    assert "worker-192.0.2.13" in backup.read_text()
    converge_on(cluster, {"first": 11}, machines=["head"])
    cluster.lab.boot("third")
    converge_on(cluster, {"first": 11, "worker": 13}, machines=["head", "third"])
    cluster.lab.crash("third")
    assert cluster.cli("forget", "worker", "--yes").returncode == 0
    cluster.destroy()
    assert_clean(cluster, "head")
