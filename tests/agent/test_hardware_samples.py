"""Real output of the vendors' tools, against the readings that were recorded with it."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import pytest

from vllm_cluster.agent.accelerators import get
from vllm_cluster.agent.accelerators.ascend import hccn, npu_smi
from vllm_cluster.agent.accelerators.ascend.driver import AscendDriver, parse_version_info
from vllm_cluster.agent.accelerators.nvidia import nvidia_smi, rdma
from vllm_cluster.agent.driver import installers
from vllm_cluster.agent.host import memory
from vllm_cluster.agent.report import Refusal
from vllm_cluster.contract.cards import Process

SAMPLES = Path(__file__).resolve().parents[3] / "shared/samples/tools"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the collected tool outputs are not here")


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def readings(folder):
    if not SAMPLES.is_dir():
        return []
    rows = csv.DictReader(sample("SOURCES.tsv").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [
        pytest.param(sample(row["file"]), row["reading"], id=row["file"])
        for row in rows
        if row["file"].startswith(folder)
    ]


@pytest.mark.parametrize("text, reading", readings("npu-smi-info/"))
def test_npu_smi_info(text, reading):
    if reading.startswith("FAULTY"):
        with pytest.raises(Refusal, match=r"ret is -80\d\d"):
            npu_smi.parse_info(text)
        return
    expected = {key: value.split(",") for key, value in re.findall(r"(\w+)=([^;]+)", reading)}
    found = npu_smi.parse_info(text)

    def column(key):
        return [str(getattr(device, key)) for device in found.devices]

    assert [found.driver] == expected["version"]
    assert column("id") == expected["ids"]
    assert set(column("name")) == set(expected["name"])
    assert set(column("total_mib")) == set(expected["total_MB"])
    assert column("free_mib") == expected["free_MB"]
    all_ok = ["OK"] * len(expected["ids"])
    assert column("health") == (all_ok if expected["health"] == ["all OK"] else expected["health"])
    held = [device.id for device in found.devices if get("ascend").is_held(device)]
    assert held == ([2] if "card 2 holds" in reading else [0, 1] if "both cards held" in reading else [])


def test_a_process_without_a_name():
    found = npu_smi.parse_info(sample("npu-smi-info/910b3-8x-25.2.0-card2-busy.txt"))
    assert found.devices[2].processes == [Process(1333928, "")]


@pytest.mark.parametrize("text, reading", readings("npu-smi-board/"))
def test_npu_smi_board(text, reading):
    if reading.startswith("FAULTY"):
        with pytest.raises(Refusal, match="Invalid card id"):
            npu_smi.parse_board(text)
    else:
        assert npu_smi.parse_board(text)._asdict() == dict(re.findall(r"(driver|firmware) ([\d.]+)", reading))


@pytest.mark.parametrize("text, reading", readings("version-info/"))
def test_version_info(text, reading):
    assert parse_version_info(text) == reading.split()[1].rstrip(";")


@pytest.mark.parametrize("text, reading", readings("ascend-installer/"))
def test_installers(text, reading):
    assert AscendDriver().succeeded(0, text) == reading.startswith("success")
    assert AscendDriver().succeeded(2, text) == reading.startswith("success")
    assert not AscendDriver().succeeded(1, text)
    if reading.startswith("FAULTY"):
        assert text.splitlines()[0].strip() in installers.decisive_lines("[INFO]Start\n" + text)


@pytest.mark.parametrize("text, reading", readings("hccn-conf/"))
def test_hccn_conf(text, reading):
    addresses = hccn.parse_config(text)
    assert sorted(addresses) == list(range(int(reading.split()[0])))
    assert all(f"address_{card}={address}" in text for card, address in addresses.items())


@pytest.mark.parametrize(
    "name, parse, expected",
    [
        ("ip-ok", hccn.parse_ip, "192.0.2.80"),
        ("ip-unset", hccn.parse_ip, None),
        ("lldp-full-elided", hccn.parse_lldp, "400GE1/1/20:2"),
        ("link-up", hccn.parse_link, "UP"),
        ("link-down", hccn.parse_link, "DOWN"),
        ("net_health-success", hccn.parse_health, "Success"),
        ("net_health-fault", hccn.parse_health, "Fault"),
        ("net_health-init", hccn.parse_health, "Init"),
        ("net_health-socket-failed", hccn.parse_health, "Socket failed"),
        ("netdetect-ok", hccn.parse_netdetect, "192.0.2.1"),
        ("tls-full-off", hccn.parse_tls, False),
        ("tls-no-certificate", hccn.parse_tls, False),
        ("ping-ok", hccn.parse_ping, (3, 3)),
        ("ping-ok-slow-first", hccn.parse_ping, (3, 3)),
        ("ping-partial-loss", hccn.parse_ping, (3, 2)),
        ("ping-total-loss-summary-only", hccn.parse_ping, (3, 0)),
    ],
)
def test_hccn_tool(name, parse, expected):
    assert parse(sample(f"hccn_tool/{name}.txt")) == expected
    with pytest.raises(Refusal, match="hccn_tool is busy"):
        parse(sample("hccn_tool/busy.txt"))


@pytest.mark.parametrize(
    "name, parse, expected",
    [
        ("gateway-8x", hccn.parse_gateway, ["192.0.2.1"] * 8),
        ("tls-all-off-8x", hccn.parse_tls, [False] * 8),
        ("tls-mixed", hccn.parse_tls, [False, True]),
        ("lldp-grep-ifname-8x", hccn.parse_lldp, [f"400GE1/{a}/5:{b}" for a in (1, 2, 3, 4) for b in (1, 2)]),
    ],
)
def test_hccn_tool_card_by_card(name, parse, expected):
    assert [parse(line) for line in sample(f"hccn_tool/{name}.txt").splitlines()] == expected


@pytest.mark.parametrize(
    "name, fields, count, expected",
    [
        (
            "h800-8x-580.65.06",
            "index name driver_version memory.total",
            8,
            "7|NVIDIA H800|580.65.06|81559 MiB",
        ),
        (
            "h800-one-row-570.124.06",
            "name memory.total driver_version",
            1,
            "NVIDIA H800|81559 MiB|570.124.06",
        ),
        ("gb10-noheader-580.126.09", "name memory.total driver_version", 1, "NVIDIA GB10|[N/A]|580.126.09"),
        ("gb10-memory-power", "memory.total used free use power heat", 1, "[N/A]|[N/A]|[N/A]|0 %|11.17 W|35"),
    ],
)
def test_nvidia_smi(name, fields, count, expected):
    rows = nvidia_smi.parse_csv(sample(f"nvidia-smi/{name}.txt"), fields.split())
    assert (len(rows), "|".join(rows[-1].values())) == (count, expected)


def test_a_gb10_has_the_hosts_memory():
    fields = ["index", "name", "memory.total", "memory.free"]
    [row] = nvidia_smi.parse_csv(sample("nvidia-smi/gb10-header.txt"), fields)
    device = nvidia_smi.device(row)
    assert (device.health, device.total_mib) == ("OK", memory.read()["MemTotal"])
    assert not get("nvidia").is_held(replace(device, free_mib=0))


@pytest.mark.parametrize("text, reading", readings("nvidia-smi/mismatch"))
def test_a_mismatch(text, reading):
    with pytest.raises(nvidia_smi.Mismatch, match="Reboot"):
        nvidia_smi.parse_csv(text, ["index"])


@pytest.mark.parametrize(
    "name, expected",
    [
        ("ndr400-infiniband-active", [(True, 400, True)]),
        ("roce200-active", [(True, 200, False)] * 2),
        ("down-disabled", [(False, 40, False)] * 2),
    ],
)
def test_ibstat(name, expected):
    assert [port[1:] for port in rdma.parse_ibstat(sample(f"ibstat/{name}.txt"))] == expected


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("910b3-8x-25.2.0-card2-busy", [34, 32, 32]),
        ("310p3-duo-25.0.rc1.1-idle", [47, 45]),
        ("a3-16die-25.2.1-idle", [36, 36, 35]),
        ("910b4-32g-26.0.rc1-wide-idle", [32]),
    ],
)
def test_npu_temperatures(tool, name, first):
    tool("npu-smi", f"cat '{SAMPLES}/npu-smi-info/{name}.txt'")

    cards, temperatures = npu_smi.read_with_temperatures()

    assert [temperatures[card.id] for card in cards][: len(first)] == first
