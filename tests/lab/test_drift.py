"""`preview` shows what was changed behind Pulumi's back, and `up` repairs it.

The tests run in order on Ascend hosts. The first turns the cards' TLS off, and the last destroys the cluster.
"""

import json
import re

import pytest

from lab.configs import stack_config
from lab.deployment import eventually
from tests.deployment import faults

pytestmark = pytest.mark.lab

CONFIG = stack_config(
    "ascend",
    fabric=None,
    driver={"allow": ["install", "reboot"]},
    hosts=[
        {"name": "head", "address": "192.0.2.11", "devices": "0-1"},
        {"name": "worker", "address": "192.0.2.12", "devices": "2-3"},
    ],
    model={"path": "/data/small", "source": None},
) | {"serve": {"parallel": {"tensor": 2, "data": 2}, "env": {"LAB_START_SECONDS": 0.3}}}


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    cluster = deploy_for_module(CONFIG)
    cluster.up()
    return cluster


def switches(cluster):
    cards = {"head": 0, "worker": 2}
    return [cluster.lab.path(host, f"/etc/lab/npu/{cards[host]}/tls").read_text().strip() for host in cards]


def test_tls_changes_only_between_engines_and_comes_back_with_a_rollback(cluster):
    off, on, starts = ["0", "0"], ["1", "1"], len(cluster.starts())
    assert switches(cluster) == on

    with cluster.configured(fabric={"tls": False}, serve={"args": {"max-modle-len": 512}}):
        cluster.step_passes("fabric")
        assert "was not touched" in cluster.step_refuses("preflight").stderr
    assert switches(cluster) == on

    # The head's container sets its own switch, and the worker's needs the host for that.
    with faults(cluster, "worker tls-host-only"):
        with cluster.configured(fabric={"tls": False}, serve={"env": {"LAB_FAIL_START": "oom"}}):
            assert "out of memory" in cluster.up_fails().lower()
        cluster.serves_again(starts + 2)
        assert switches(cluster) == on
        assert "cannot change that" in cluster.file("worker", "logs/engine.log").read_text()
        eventually(lambda: not cluster.pids("worker", "switch-tls"))

        cluster.configure(fabric={"tls": False})
        cluster.up()
    assert switches(cluster) == off
    assert cluster.every_rank_answers()
    eventually(lambda: not cluster.pids("worker", "switch-tls"))


# Several drifts share an `up`. That each alone reruns its own commands is in tests/components/test_reruns.py.
def test_drift_beside_the_engine_is_previewed_and_repaired_without_a_restart(cluster):
    starts = len(cluster.starts())
    cluster.lab.fault("worker", "tls-on")
    cluster.lab.on("worker", "rm /data/small/*00001*")
    cluster.file("head", "agent.pyz").unlink()

    preview = cluster.preview()
    cluster.up()

    assert "worker: drift: TLS is on" in preview and "head: drift: the agent is not" in preview
    assert re.search(r"worker: drift: /data/small/\S*00001\S* is gone", preview)
    assert " to update" in preview
    assert cluster.ask(rank=1) and len(cluster.starts()) == starts
    cluster.unchanged()


def assert_repaired_with_a_restart(cluster, starts, *drifts):
    printed = cluster.up()
    assert [drift for drift in drifts if not re.search(f"Drift: {drift}", printed)] == [], printed
    assert cluster.ask(rank=1) and len(cluster.starts()) > starts
    cluster.unchanged()


def test_a_removed_container_and_a_removed_model_folder_are_repaired(cluster):
    starts = len(cluster.starts())
    cluster.lab.on("head", ["docker", "rm", "-f", cluster.node("head").container.name])
    cluster.lab.on("worker", "rm -r /data/small")

    assert_repaired_with_a_restart(
        cluster, starts, "head: the container is not on the host", "worker: .* removed or replaced"
    )


def test_a_changed_driver_and_a_deleted_folder_are_repaired(cluster):
    starts = len(cluster.starts())
    cluster.lab.fault("head", "driver-version", "25.2.0")
    cluster.lab.on("worker", "rm -r /var/lib/vllm-cluster")

    assert_repaired_with_a_restart(
        cluster, starts, "head: .* is installed, and the stack wants", "worker: the agent is not"
    )


def test_the_supervisor_corrects_the_tls_switch_and_waits_for_a_sick_card(cluster):
    starts = len(cluster.starts())
    cluster.lab.fault("worker", "tls-on")
    with faults(cluster, "worker card-alarm 3"):
        cluster.kill_engine("head")
        eventually(lambda: "Alarm" in cluster.group().get("detail", ""))

    cluster.serves_again(starts + 1)
    assert "switch[0]" in cluster.lab.on("worker", "hccn_tool -i 2 -tls -g").stdout


def test_an_unreachable_host_is_reported_and_is_no_drift(cluster):
    starts = len(cluster.starts())

    with faults(cluster, "worker partition"):
        assert "worker: not reachable over SSH" in cluster.unchanged()
        assert "worker: not reachable over SSH" in cluster.up_fails()

    cluster.serves_again(starts + 1)


def test_without_observation_a_preview_needs_no_key_and_shows_no_diff(cluster):
    key = cluster.lab.ssh_dir / "id_ed25519"
    hidden = key.rename(key.with_name("hidden"))
    try:
        with cluster.configured(observe=False):
            assert "SSH" not in cluster.unchanged()
    finally:
        hidden.rename(key)


def test_without_observation_what_a_killed_up_staged_is_not_switched_to(cluster):
    starts = len(cluster.starts())
    staged, container = (
        json.loads(cluster.file("head", name).read_text()) for name in ("staged.json", "container.json")
    )
    left = {"name": cluster.node("head").container.name, "container": container}
    file = cluster.lab.path("head", f"{cluster.node('head').folder}.host/next.json")
    file.write_text(json.dumps(left | {"staged": staged | {"revision": "left"}}))

    with cluster.configured(observe=False):
        cluster.up()

    assert not file.exists()
    assert cluster.group()["serving"] == cluster.plan.revision and len(cluster.starts()) == starts


def test_cards_pass_to_a_new_container_and_back_and_are_waited_for_when_they_come_late(cluster):
    head, worker = CONFIG["hosts"]
    moved = [head | {"devices": "1-2"}, worker]
    with cluster.configured(hosts=moved, serve={"env": {"LAB_FAIL_START": "oom"}}):
        printed = cluster.up_fails()
    assert "out of memory" in printed.lower() and "Rolled back" in printed, printed
    eventually(cluster.every_rank_answers)

    starts = len(cluster.starts())
    for host in ("head", "worker"):
        cluster.lab.fault(host, "late-devices", 6)
    cluster.power_cycle("head", "worker")

    cluster.serves_again(starts + 1)


def test_the_host_runs_and_follows_nothing_that_the_container_wrote(cluster):
    cluster.lab.on("head", "mkdir /srv/kept && echo kept > /srv/kept/file")
    script = """
        echo 'open("/srv/kept/ran", "w")' > /tmp/agent && mv /tmp/agent "$(readlink -f agent.pyz)"
        ln -s /srv/kept revisions/linked
        ln -s /srv/kept/file driver-installer.log
    """
    container = cluster.container_id("head").strip()
    cluster.lab.on("head", ["docker", "exec", "-w", "/vllm-cluster", container, "sh", "-ec", script])

    cluster.configure(serve={"timeouts": {"drain": 29}})
    cluster.up()
    cluster.destroy()

    assert cluster.lab.on("head", "ls /srv/kept; cat /srv/kept/file").stdout.split() == ["file", "kept"]
    assert cluster.containers("head") == []
    assert not cluster.lab.path("head", "/var/lib/vllm-cluster").exists()
