"""A host's part in the fabric test. The tables are as the tools printed them on real links."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from vllm_cluster.agent.accelerators.ascend import hccn
from vllm_cluster.agent.accelerators.nvidia import bandwidth, rdma
from vllm_cluster.agent.fabric import counters, load
from vllm_cluster.agent.fabric.tool import gbit_in
from vllm_cluster.agent.report import Refusal
from vllm_cluster.contract.fabric import FabricHost, Port
from vllm_cluster.contract.target import Ssh

SPARK = (
    " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n"
    " 1048576    71244            0.00               99.61  \t\t   0.011874\n"
)
NPU_HEAD = (
    "Dsmi get perftest status end. (status=1)\nroce_report:\n"
    " #bytes       #iterations        BW peak[MB/sec]            BW average[MB/sec]          MsgRate[Mpps]\n"
)
NPU_SENDER = (
    " 2097152      1000               23370.21                   23365.53                    0.011683\n"
)
NPU_RECEIVER = (
    " 2097152      1000               0.00                       23394.57                    0.011697\n"
)
PORT = Port("mlx5_0", "ib_write_bw", "127.0.0.1")


def host(**env):
    return FabricHost("a", Ssh("a"), "/folder", "nvidia", "127.0.0.1", [0], env)


@pytest.mark.parametrize(
    ("text", "gbit"), [(SPARK, 99.6), (NPU_HEAD + NPU_SENDER, 196.0), (NPU_HEAD + NPU_RECEIVER, 196.2)]
)
def test_the_average_is_read_in_the_tables_own_unit(text, gbit):
    assert round(gbit_in(text), 1) == gbit


def test_a_table_without_a_row_has_no_figure():
    assert gbit_in(NPU_HEAD + " Completion with error at client\n") is None


def test_an_npus_rate():
    assert [hccn.parse_speed(said) for said in ("Speed: 200000 Mb/s", "Speed: Unknown!")] == [200, None]


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("Couldn't allocate MR", "locked memory"),
        ("Couldn't connect to 192.0.2.12:18515", "Allow all TCP"),
        ("Completion with error at client", "both cables"),
    ],
)
def test_a_failed_test_quotes_the_tool(tool, said, advice):
    tool("ib_write_bw", f'echo "{said}" >&2; seq 500; exit 1')

    with pytest.raises(Refusal, match=f'"{said}".*{advice}'):
        load.send(host(), PORT, "127.0.0.1", 1)


def test_roce_takes_the_gid_and_the_class_that_nccl_would(tool, tmp_path, monkeypatch):
    tool("ib_write_bw", "")
    monkeypatch.setattr(rdma, "SYSFS", tmp_path)
    folder = rdma.folder_of("mlx5_0")
    local, ipv4 = "fe80:0000:0000:0000:4ebb:47ff:fe2a:0001", "0000:0000:0000:0000:0000:ffff:c000:020b"
    for index, gid in enumerate([local, local, ipv4, ipv4]):
        for name, text in (("gids", gid), ("gid_attrs/types", "RoCE v2" if index % 2 else "IB/RoCE v1")):
            (folder / name).mkdir(parents=True, exist_ok=True)
            (folder / name / str(index)).write_text(text)

    def ending(**env):
        return bandwidth.command(host(**env), PORT, 1, "peer").argv[-3:]

    assert ending() == ["-x", "3", "peer"]
    assert ending(NCCL_IB_GID_INDEX="5", NCCL_IB_TC="106") == ["5", "--tclass=106", "peer"]
    (folder / "link_layer").write_text("InfiniBand")
    assert "-x" not in ending()


def test_pcie_rates(tmp_path):
    files = {"current_link_speed": "16.0 GT/s PCIe", "max_link_speed": "32.0 GT/s PCIe"}
    for name, text in {**files, "current_link_width": "8", "max_link_width": "16"}.items():
        (tmp_path / name).write_text(text)

    assert counters.pcie_rates(tmp_path) == (128, 512)
    assert counters.pcie_rates(tmp_path / "none") == (None, None)


def test_a_killed_agent_leaves_no_tool_and_resets_the_card(tmp_path):
    program = """
import os, time
from vllm_cluster.agent.fabric.tool import Command, Tool
tool = Tool(Command(["sh", "-c", "echo $$; exec sleep 600"], reset=["touch", os.environ["MARK"]]))
while not tool.text:
    time.sleep(0.01)
print(tool.text, flush=True)
os.kill(os.getpid(), 9)
"""
    mark = tmp_path / "it's {reset}"
    options = {"env": {**os.environ, "MARK": str(mark)}, "cwd": Path(__file__).parents[2]}
    pid = int(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, **options).stdout)

    def is_over():
        state = subprocess.run(["ps", "-o", "stat=", str(pid)], stdout=subprocess.PIPE).stdout
        return mark.exists() and state[:1] in (b"", b"Z")

    assert any(is_over() or time.sleep(0.05) for _ in range(600))
