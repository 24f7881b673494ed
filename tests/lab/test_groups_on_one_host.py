"""Two groups on different cards of one host."""

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import eventually

pytestmark = pytest.mark.lab


def test_they_heal_alone_and_share_one_driver_change(deploy):
    groups = {
        "low": {"hosts": [{"name": "head", "devices": "0-3"}]},
        "high": {"hosts": [{"name": "head", "devices": "4-7"}], "serve": {"args": {"max-num-seqs": None}}},
    }
    serve = {"parallel": {"tensor": 4, "data": 1}, "env": {"LAB_START_SECONDS": 0.3}}
    driver, waived = {"allow": ["install", "reboot"]}, {"waive": ["memory"]}
    cluster = deploy(
        stack_config("ascend", hosts=hosts(1), serve=serve, driver=driver, checks=waived) | {"groups": groups}
    )
    cluster.up()
    urls = [group["url"] for _, group in sorted(cluster.outputs()["groups"].items())]

    def both_answer():
        return all(cluster.lab.run(["curl", "-sf", f"{url}/models"]).returncode == 0 for url in urls)

    assert len(set(urls)) == 2 and both_answer()
    assert sorted("--max-num-seqs" in start["argv"] for start in cluster.starts()) == [False, True]

    engines = cluster.pids("head", "vllm serve")
    cluster.kill_engine("head")
    eventually(lambda: len(cluster.starts()) == 3 and both_answer())
    assert set(engines) & set(cluster.pids("head", "vllm serve"))

    cluster.lab.fault("head", "driver-version", "25.2.0")
    assert "Order: low and high together." in cluster.up()
    installs = cluster.lab.path("head", "/etc/lab/installer.log").read_text().splitlines()
    assert len([line for line in installs if line.startswith("driver") and "--check" not in line]) == 1
    assert both_answer() and len(cluster.starts()) == 5
    cluster.unchanged()
