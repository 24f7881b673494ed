"""Monitoring on a stack without groups, as root: from a kit's images, to `destroy`, and on real vLLM."""

import math
import shutil
import time

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import PULUMI, eventually, output_of
from tests.lab.monitoring_tools import await_targets, containers_of, query
from tests.monitoring.panels import queries
from tests.support import quick_config

pytestmark = [pytest.mark.lab, pytest.mark.long]

MONITORING = {"host": "head", "interval": 2}
_SAVE = """
import pathlib
from vllm_cluster.cli.kit_images import save_images, wanted_images
save_images(pathlib.Path("images"), {"monitoring": wanted_images(None)["monitoring"]}, None)
"""


def test_a_kits_images_serve_a_reboot_is_survived_and_destroy_leaves_nothing(deploy):
    cluster = deploy(quick_config(monitoring=MONITORING | {"archive": "/opt/monitoring.tar"}, observe=False))
    lab, images = cluster.lab, cluster.stack_plan.spec.monitoring.images.values()
    # The first login makes the host's key known, which Docker's own ssh needs.
    assert cluster.cli("check").returncode == 0
    lab.run(["python", "-c", _SAVE], env={"DOCKER_HOST": "ssh://root@192.0.2.11"}, check=True)
    lab.on("head", ["docker", "rmi", *images])

    assert "monitoring.archive: no host has /opt/monitoring.tar" in cluster.up() and cluster.ask()
    shutil.copy(lab.project / "images/monitoring.tar", lab.path("head", "/opt"))
    cluster.up()
    await_targets(cluster, 4)
    cluster.unchanged()

    with cluster.configured(monitoring={"ports": {"grafana": 22}}):
        assert "port 22 is in use" in cluster.up()
    assert "warning: monitoring" not in cluster.up()
    # A reload must not count as a stop by hand, after which Docker would leave a container down.
    cluster.configure(monitoring={"alerts": {"after": 77}})
    cluster.up()
    cluster.power_cycle("head")
    eventually(lambda: cluster.status()["alerts"] == [], every=2)
    assert "Server is ready" in cluster.cli("logs", "--group", "monitoring").stdout

    cluster.destroy()
    assert cluster.containers("head") == [] and not lab.path("head", "/var/lib/vllm-cluster").exists()


def test_destroy_removes_the_service_though_monitorings_host_is_dead(deploy):
    groups = {"cluster": {"hosts": ["head"]}}
    serve = {"parallel": {"data": 1}}
    cluster = deploy(quick_config(groups=groups, serve=serve, monitoring={"host": "worker"}))
    cluster.up()
    assert len(containers_of(cluster, "worker")) == 3
    cluster.lab.crash("worker")

    said = output_of(cluster.lab.run([*PULUMI, "destroy", "--yes", "--skip-preview"]))

    assert "vllm-cluster forget worker" in said and cluster.containers("head") == []
    assert not cluster.lab.path("head", "/var/lib/vllm-cluster").exists()
    assert cluster.cli("forget", "worker", "--yes").returncode == 0
    cluster.destroy()


def test_a_new_driver_and_its_reboot_fire_nothing(deploy):
    """Ascend's installer stops the containers at once, between two scrapes."""
    monitoring = {"host": "worker", "interval": 10, "alerts": {"after": 1}}
    alone = {"groups": {"cluster": {"hosts": ["head"]}}, "serve": {"parallel": {"tensor": 8, "data": 1}}}
    cluster = deploy(
        stack_config("ascend", monitoring=monitoring, driver={"allow": ["install", "reboot"]}, **alone)
    )
    cluster.up()
    await_targets(cluster, 3)
    assert query(cluster, "vllm_cluster_card_temperature_celsius")
    cluster.lab.fault("head", "driver-version", "25.2.0")
    # Or the host could be back before the next scrape.
    cluster.lab.fault("head", "slow-boot", "20")

    cluster.up()

    await_targets(cluster, 3)
    assert query(cluster, 'min_over_time(up{kind="supervisor"}[30m]) == 0')
    assert query(cluster, 'max_over_time(ALERTS{alertstate="firing"}[30m])') == []


@pytest.mark.real
def test_every_panel_that_a_cpu_host_can_fill_has_data_from_real_vllm(deploy):
    config = stack_config("lab", hosts=hosts(1), serve={"parallel": {"data": 1}}, monitoring=MONITORING)
    cluster = deploy(config, engine="real")
    cluster.up()
    await_targets(cluster, 3)
    for _ in range(3):
        assert "Paris" in cluster.ask(seconds=120)
        time.sleep(2 * MONITORING["interval"])

    values = [
        (title, [float(one["value"][1]) for one in query(cluster, text)])
        for title, text in queries(cluster.stack_plan.cluster)
    ]

    assert {title for title, found in values if not found or any(map(math.isnan, found))} == {
        "Routers",
        "Answers of the routers",
        "Firing alerts",
        "Last failure of each group",
        "Cards",
        "Memory of the cards",
        "Temperature of the cards",
        "Links",
    }
    moving = [found for title, found in values if title.startswith(("Time ", "Tokens", "Requests answered"))]
    assert len(moving) == 12 and all(found[0] > 0 for found in moving)
