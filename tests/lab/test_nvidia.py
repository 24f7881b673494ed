"""NVIDIA hosts: drivers from apt, a B200 board, a Spark's twin ports, and CDI."""

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import output_of
from tests.deployment import faults
from tests.lab.stack_tools import assert_destroy_leaves_nothing, assert_serves_as_planned

pytestmark = pytest.mark.lab

CONSENT = {"allow": ["install", "reboot"]}
ONE_HOST = {"hosts": hosts(1), "serve": {"parallel": {"tensor": 8, "data": 1}}}
HEADERS = 'mkdir -p "/lib/modules/$(uname -r)/build"'


def packages(cluster):
    listing = cluster.lab.on("head", ["dpkg-query", "-W", "*nv*"]).stdout
    return dict(line.split() for line in listing.splitlines() if not line.endswith("\t"))


def boot_id(cluster):
    return cluster.lab.on("head", ["cat", "/proc/sys/kernel/random/boot_id"]).stdout


def adapters(cluster):
    """NCCL_IB_HCA of each host's running engine or Ray node."""
    search = r"cat /proc/[0-9]*/environ | tr '\0' '\n' | sed -n 's/^NCCL_IB_HCA=//p' | sort -u"
    return [cluster.lab.on(node.name, search).stdout.strip() for node in cluster.plan.nodes]


def test_driver_fabric_manager_and_toolkit_come_from_apt(deploy):
    """570.86.15 is not the newest of its branch, and the packages of 590 have no branch in their names."""
    config = stack_config("h800", driver={"version": "570.86.15", **CONSENT}, **ONE_HOST)
    cluster = deploy(config, driver={"head": None}, pulumi=False)
    cluster.lab.on("head", HEADERS)
    cluster.step_passes("checks")
    assert "driver 570.86.15" in cluster.step_passes("driver").stdout
    installed = packages(cluster)
    assert {"nvidia-driver-570-server-open", "nvidia-fabricmanager-570"} <= set(installed)
    assert installed.pop("nvidia-container-toolkit")
    assert {release.split("-")[0] for release in installed.values()} == {"570.86.15"}
    assert output_of(cluster.step("fabric")) == ""

    cluster.lab.fault("head", "fabric-manager-version", "550.90.07")
    before = boot_id(cluster)
    cluster.step_passes("driver")
    assert output_of(cluster.step("checks")) == "" and boot_id(cluster) == before

    cluster.configure(driver={"version": "590.44.01"})
    assert "driver 590.44.01" in cluster.step_passes("driver").stdout
    installed = packages(cluster)
    assert {"nvidia-open", "nvidia-fabricmanager"} <= set(installed)
    assert not [name for name in installed if "570" in name]

    cluster.configure(driver={"version": "600"})
    assert "its repositories offer no driver 600" in cluster.step_refuses("checks").stderr

    cluster.configure(driver={"version": "590.48.01"})
    cluster.lab.on("head", "touch /etc/dgx-release")
    assert "DGX OS brings its own" in cluster.step_refuses("driver").stderr
    assert packages(cluster) == installed


def test_a_b200_gets_the_open_modules_and_nvlsm(deploy):
    config = stack_config("h800", driver={"version": "580"}, **ONE_HOST)
    cluster = deploy(config, profiles=["b200"], driver={"head": "580.65.06"}, pulumi=False)
    cluster.lab.on("head", HEADERS)
    for fault in ("closed-modules", "no-nvlsm"):
        cluster.lab.fault("head", fault)
    refusal = cluster.step_refuses("checks").stderr
    assert "run only on the open ones" in refusal and "nvlsm" in refusal

    cluster.configure(driver=CONSENT)
    with faults(cluster, "head no-ib-umad"):
        assert "modprobe ib_umad" in cluster.step_refuses("checks").stderr
    assert "driver 580.126.09" in cluster.step_passes("driver").stdout
    assert {"nvidia-dkms-580-server-open", "nvidia-fabricmanager", "nvlsm"} <= set(packages(cluster))
    assert output_of(cluster.step("fabric")) == ""

    with faults(cluster, "head fabric-manager-stopped"):
        assert "error 802" in cluster.step_refuses("checks").stderr


def test_b200_boards_serve_over_roce_with_gpus_from_cdi(deploy):
    """The worker's login cannot read the VPD."""
    config = stack_config("h800", container={"cdi": True})
    config["hosts"][1]["ssh"] = {"user": "admin"}
    config["stateDir"] = "/var/tmp/vllm-cluster"
    cluster = deploy(config, profiles=["b200", "ubuntu"])
    assert "no CDI spec in /etc/cdi or /var/run/cdi" in cluster.step_refuses("checks").stderr
    for host in ("head", "worker"):
        cluster.lab.fault(host, "cdi-only")

    assert "[rdma]" not in cluster.up()
    assert cluster.every_rank_answers()
    assert adapters(cluster) == ["=" + ",".join(f"mlx5_{rail}" for rail in range(8))] * 2
    cluster.unchanged()

    config["hosts"][0]["adapters"] = ["mlx5_0", "mlx5_8"]
    cluster.configure(hosts=config["hosts"])
    assert "mlx5_8 only manages the board's NVSwitches" in output_of(cluster.step("checks"))


def test_the_spark_stack_serves_and_uses_a_twin_only_once_the_peer_can_reach_it(deploy):
    cluster = deploy("spark")
    assert "[rdma]" not in output_of(cluster.step_passes("checks"))
    for fault, cause in {
        "roce-no-address": "has no IPv4 address",
        "roce-link-local": "has only the link-local address 169.254.",
    }.items():
        with faults(cluster, f"worker {fault}"):
            said = output_of(cluster.step_passes("checks"))
        assert f"worker: roceP2p1s0f1 (enP2p1s0f1np1) {cause}" in said and "100 Gbit/s" in said

    with faults(cluster, "worker roce-other-subnet"):
        printed = cluster.up()
        assert "shares no subnet or route" in printed
        assert adapters(cluster) == ["=rocep1s0f1"] * 2
        assert_serves_as_planned(cluster, printed)

    assert "the link or address of roceP2p1s0f1 has changed" in cluster.up()
    assert len(cluster.starts("head")) == 1
    assert cluster.cli("restart").returncode == 0
    assert [sorted(names[1:].split(",")) for names in adapters(cluster)] == [
        ["roceP2p1s0f1", "rocep1s0f1"]
    ] * 2
    assert_destroy_leaves_nothing(cluster)
