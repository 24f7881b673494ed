"""The checks of a host, apart from its cards."""

import pytest

from tests.agent.hosts import host_with
from vllm_cluster.agent.accelerators import get
from vllm_cluster.agent.accelerators.nvidia import checks as nvidia
from vllm_cluster.agent.checks import daemon, files, network, ports, probe
from vllm_cluster.agent.host.folder import Folder


def levels(findings):
    return [(found.check, found.level) for found in findings]


def test_report_acs_hang():
    listing = (
        "16:00.0 PCI bridge: Broadcom\n\t\tACSCtl:\tSrcValid+ TransBlk-\n\n"
        "17:00.0 PCI bridge: Broadcom\n\t\tACSCap:\tSrcValid+\n\t\tACSCtl:\tSrcValid- TransBlk-\n"
    )
    assert nvidia.bridges_with_acs(listing) == ["16:00.0"]


@pytest.mark.parametrize(
    "free, available, expected", [(90, 95, []), (10, 95, ["warning"]), (10, 50, ["error"])]
)
def test_report_spark_page_cache(free, available, expected):
    found = nvidia.judge_memory({"MemTotal": 100, "MemFree": free, "MemAvailable": available}, 0.8)
    assert levels(found) == [("page-cache", level) for level in expected]


@pytest.mark.parametrize("driver, expected", [("systemd", [("cgroup-driver", "warning")]), ("cgroupfs", [])])
def test_report_daemon_reload_loses_gpus(tool, tmp_path, driver, expected):
    info = f'{{"ServerVersion": "27", "DockerRootDir": "{tmp_path}", "CgroupDriver": "{driver}"}}'
    tool("docker", f"[ $1 != info ] || echo '{info}'")
    found = daemon.check(Folder(tmp_path / "own"), host_with(platform="nvidia"), get("nvidia"))
    assert levels(found) == expected


def test_report_proxy_catches_localhost():
    env = {"HTTP_PROXY": "http://proxy.example.com", "no_proxy": "localhost, 192.0.2.0/24,192.0.2.11"}
    assert network.caught_by_proxy(env, ["192.0.2.11", "192.0.2.12"]) == ["192.0.2.12", "127.0.0.1"]
    assert network.caught_by_proxy({**env, "no_proxy": "*"}, ["192.0.2.12"]) == []
    assert network.caught_by_proxy({}, ["192.0.2.12"]) == []


def test_a_folder_in_place_of_a_drivers_file(tmp_path):
    for name in ("npu-smi", "lib64"):
        (tmp_path / name).mkdir()
    [found] = files.check_mounts([f"{tmp_path}/npu-smi", f"{tmp_path}/lib64"], of_driver=True)
    assert "npu-smi is a folder" in found.message


def test_a_probe_listens_only_until_it_is_stopped():
    [port] = probe.listen("127.0.0.1", [])
    with open("/proc/net/tcp") as table:
        assert port in ports.parse_listeners(table.read())
    assert probe.dial("127.0.0.1", [["127.0.0.1", port]]) == [None]
    probe.stop()
    assert probe.dial("127.0.0.1", [["127.0.0.1", port]]) == ["Connection refused"]


@pytest.mark.parametrize(
    "keys, of_driver, advice",
    [
        (None, False, "Create it, or change container.mounts."),
        ({"/absent": "serve.tls.keyFile"}, False, "Copy it there, or correct serve.tls.keyFile."),
        (None, True, "Install the driver again, or add it to container.skipMounts."),
    ],
)
def test_a_missing_mount_is_blamed_on_the_key_that_brought_it(keys, of_driver, advice):
    [found] = files.check_mounts(["/absent"], of_driver, keys)
    assert found.message.endswith(advice)


def test_a_claimed_port_is_blamed_on_its_own_key(tool, tmp_path):
    tool("docker", f"""[ $1 != info ] || echo '{{"ServerVersion": "27", "DockerRootDir": "{tmp_path}"}}'""")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/claim.json").write_text('{"ports": [13071]}')
    host = host_with(ports={"serve.port": 8000, "serve.ports.rpc": 13071})
    [found] = daemon.check(Folder(tmp_path / "own"), host, get("cpu"))
    assert "Change serve.ports.rpc, or" in found.message
