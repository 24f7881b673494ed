"""The shipped stack files, unedited, from nothing to a completion and back to nothing.

`ascend` and `h800` run on the systems of their kind of server, and also meet changes that must be refused.
`spark` is in test_nvidia.py. The tests run in order.
"""

import json
import re

import pytest

from lab.deployment import PULUMI, output_of
from tests.deployment import faults
from tests.lab.stack_tools import assert_destroy_leaves_nothing, assert_serves_as_planned

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def ascend(deploy_for_module):
    cluster = deploy_for_module("ascend", profiles=["openeuler"], images_on=["head"])
    cluster.first_up = cluster.up()
    return cluster


@pytest.fixture(scope="module")
def h800(deploy_for_module):
    cluster = deploy_for_module("h800", profiles=["ubuntu"], images_on=["head"])
    with faults(cluster, "head nccl-sockets"):
        cluster.first_up = cluster.up()
    return cluster


def ids_in(printed):
    return set(re.findall(r"\[([a-z0-9-]+)\]$", printed, re.MULTILINE))


def found_while_serving(cluster, descriptions, **changes):
    """The ids of the findings of a refused `up`."""
    starts = len(cluster.starts())
    with cluster.configured(serve={"args": {"seed": 7}}, **changes), faults(cluster, *descriptions):
        printed = cluster.up_fails()
        assert cluster.ask()
    assert len(cluster.starts()) == starts
    return ids_in(printed)


def test_ascend_serves_on_openeuler_also_after_a_power_cut(ascend):
    assert_serves_as_planned(ascend, ascend.first_up)
    thread = ["python3", "-c", "import threading; threading.Thread().start()"]
    assert ascend.lab.run(["vllm-cluster", "shell", "--", *thread], input="").returncode == 0
    assert ascend.every_rank_answers()
    ascend.power_cycle("worker")
    ascend.serves_again(2)


def test_one_changed_flag_makes_a_short_diff(ascend):
    with ascend.configured(serve={"args": {"max-num-seqs": 128}}):
        diff = ascend.preview()

    assert "serve.args.max-num-seqs: 64 -> 128" in diff and "cluster-fabric" not in diff
    assert '"max-num-seqs": 128' in diff
    assert len(diff.splitlines()) <= 150, diff


def test_preview_and_check_refuse_a_flag_a_model_path_and_a_package_at_once(ascend):
    driver = {"version": "25.5.3", "allow": ["install", "reboot"], "packages": {"driver": "/absent.run"}}
    serve, model = {"args": {"max-modle-len": 512}}, {"path": "/data/smal", "source": None}
    with ascend.configured(serve=serve, model=model, driver=driver):
        preview = ascend.lab.run([*PULUMI, "preview"])
        checked = ascend.cli("check", "--json")

    assert preview.returncode != 0 and "Traceback" not in output_of(preview)
    for words in (
        "nearest is --max-model-len",
        "/data/smal does not exist",
        "/absent.run is not on the host",
    ):
        assert words in output_of(preview)
        assert words in checked.stdout
    report = json.loads(checked.stdout)
    assert (checked.returncode, report["hosts"]["head"]["flag"]) == (1, "error")


def test_a_change_is_refused_for_every_ascend_fault_at_once(ascend):
    on_head = ["card-alarm 3", "no-ip 0", "ping-loss 6", "no-lldp", "no-gateway", "docker-disabled"]
    on_worker = ["link-down 5", "stale-hccn-conf 1", "net-fault 4", "card-missing 7", "mtu", "firewall"]
    broken = [f"head {fault}" for fault in on_head] + [f"worker {fault}" for fault in on_worker]

    found = found_while_serving(ascend, broken, container={"mounts": ["/srv/absent:/more"]})

    assert found >= {"cards-healthy", "cards-present", "device-files"}
    assert found >= {"mtu", "tcp", "docker-enabled", "mounts"}
    assert found >= {
        f"npu-{part}" for part in ("ip", "ping", "lldp", "gateway", "netdetect", "link", "config", "health")
    }
    with faults(ascend, "worker driver-version 24.1.rc3", "head garbled-smi"):
        assert ids_in(ascend.step_refuses("checks").stderr) >= {"driver-version", "image-driver", "cards"}


def test_ascend_leaves_nothing(ascend):
    assert_destroy_leaves_nothing(ascend)


def test_h800_serves_on_ubuntu_and_a_fallback_to_sockets_is_warned_of(h800):
    assert_serves_as_planned(h800, h800.first_up, ["--disable-log-requests"])
    assert "head: NCCL fell back to TCP sockets" in h800.first_up
    for host, program in (("head", "vllm serve"), ("worker", "ray start")):
        limits = h800.lab.on(host, ["cat", f"/proc/{h800.pids(host, program)[0]}/limits"]).stdout
        [(soft, hard)] = re.findall(r"open files +(\d+) +(\d+)", limits)
        assert 1024 < int(soft) == int(hard)


def test_a_change_is_refused_for_every_nvidia_fault_at_once(h800):
    with h800.configured(serve={"args": {"max-model-len": 200000, "max-modle-len": 1}}):
        assert ids_in(h800.step_refuses("preflight").stderr) >= {"context", "flag"}
    broken = ["head fabric-manager-stopped", "head rdma-down", "worker driver-mismatch", "worker no-toolkit"]

    found = found_while_serving(h800, broken)

    assert found >= {"fabric-manager", "rdma", "driver-reboot", "container-toolkit"}


def test_h800_leaves_nothing(h800):
    assert_destroy_leaves_nothing(h800)


@pytest.mark.parametrize("name", ["ascend-deepseek", "ascend-single"])
def test_a_shipped_stack_serves_stays_unchanged_and_leaves_nothing(deploy, name):
    cluster = deploy(name)
    if name == "ascend-single":
        cluster.lab.fault("head", "card-busy", 2)

    assert_serves_as_planned(cluster, cluster.up())
    assert_destroy_leaves_nothing(cluster)
