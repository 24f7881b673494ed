"""Ascend servers other than the A2: 310P cards, and the A3 in and out of a super node."""

import json

import pytest

from lab.configs import stack_config
from lab.deployment import output_of
from tests.deployment import faults

pytestmark = pytest.mark.lab


def for_chip(config, ending):
    return config | {"container": config["container"] | {"image": f"{config['container']['image']}-{ending}"}}


def test_a_310p_host_serves_without_hccn_tool(deploy):
    cluster = deploy(for_chip(stack_config("ascend-single"), "310p"), profiles=["310p"])
    assert cluster.lab.on("head", "command -v hccn_tool", check=False).returncode != 0
    cluster.up()
    assert cluster.ask()
    assert json.loads(cluster.cli("check", "--json").stdout)["findings"] == []
    cluster.unchanged()

    # The tool counts boards from their slots, and two chips share one.
    with faults(cluster, "head card-alarm 5"):
        assert "npu-smi info -t health -i 72 -c 1" in cluster.step_refuses("checks").stderr
    cluster.kill_engine("head")
    cluster.serves_again(2)


def test_two_310p_hosts_are_refused_before_a_driver_is_installed(deploy):
    config = stack_config("ascend", driver={"allow": ["install", "reboot"]})
    cluster = deploy(for_chip(config, "310p"), profiles=["310p"], driver={"worker": None}, pulumi=False)
    *errors, outcome = cluster.step_refuses("checks").stderr.strip().splitlines()
    assert [line.split(",")[0] for line in errors] == [
        "head: its cards are 310P",
        "worker: its cards are 310P",
    ]
    assert "Nothing was changed" in outcome


def test_a3_hosts_need_roce_only_outside_one_super_node(deploy):
    cluster = deploy(for_chip(stack_config("ascend", serve={"parallel": {"data": 4}}), "a3"), profiles=["a3"])
    assert "DOWN" in cluster.lab.on("head", "hccn_tool -i 15 -link -g").stdout
    assert "[npu-" not in cluster.up()
    assert cluster.every_rank_answers()
    assert cluster.lab.path("worker", "/etc/lab/npu/15/tls").read_text().strip() == "0"
    outcomes = json.loads(cluster.cli("check", "--json").stdout)["hosts"]["worker"]
    assert [outcomes[check] for check in ("npu-link", "npu-ping", "npu-tls")] == ["skipped", "ok", "ok"]
    cluster.unchanged()

    with faults(cluster, "head hccs-loss"):
        assert "head: it names the same super node as worker" in cluster.step_passes("checks").stdout
    with faults(cluster, "worker super-node 1"):
        refusal = cluster.step_refuses("checks").stderr
    assert "head: NPU 15 link is DOWN" in refusal and "worker: NPU 0 has no IP address" in refusal
    with faults(cluster, "head no-super-node", "worker no-super-node"):
        assert output_of(cluster.step_passes("checks")) == ""
        with faults(cluster, "head ping-loss 9"):
            assert "NPU 9 got 0 of 3 pings" in cluster.step_refuses("checks").stderr
