"""A failure's possible causes, checked against lab hosts with faults."""

import json

import pytest

from lab.configs import stack_config
from tests.deployment import faults
from vllm_cluster.agent.engine.logs import timestamp

pytestmark = pytest.mark.lab


def test_a_failed_up_names_the_cause_that_the_hosts_bear_out(deploy):
    waived = {"waive": ["npu-link", "npu-ping", "npu-health"]}
    cluster = deploy(stack_config("ascend", checks=waived))

    with faults(cluster, "worker link-down 3"):
        printed = cluster.up_fails()
    assert "Seen on worker: the link of NPU 3 is down. [hccl-ei0006]" in printed, printed
    assert "TLS switches" not in printed and "stalled" not in printed

    later = cluster.cli("diagnose", check=False).stdout
    assert "not certain" in later and "head, worker: its links are up now" in later
    assert "Ruled out: The cards' TLS switches differ." in later


def test_nvidia_hosts_answer_for_each_symptom(deploy):
    cluster = deploy(stack_config("h800"), profiles=["b200"])
    assert "[rdma-rails]" in cluster.up()
    symptoms = [
        "Failed to initialize NVML: Unknown Error",
        "RuntimeError: Gloo connectFullMesh failed",
        "NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory",
        "NCCL WARN NET/IB: Got completion from peer x with status=IBV_WC_RETRY_EXC_ERR(12)",
        "RuntimeError: CUDA error: system not yet initialized",
        "RuntimeError: CUDA out of memory",
    ]
    with cluster.file("head", "logs/engine.log").open("a") as log:
        log.writelines(f"{timestamp()} {line}\n" for line in symptoms)
    cluster.lab.on("head", "mkdir -p /etc/nvidia-container-runtime")
    cluster.lab.on("head", "echo 'no-cgroups = true' > /etc/nvidia-container-runtime/config.toml")

    with faults(cluster, "worker firewall", "worker rdma-down"):
        findings = json.loads(cluster.cli("diagnose", "--json", check=False).stdout)["findings"]

    causes = {found["id"]: found["cause"] for found in findings}
    assert "Seen on head: /etc/nvidia-container-runtime/config.toml" in causes["daemon-reload-loses-gpus"]
    assert "Seen on head: it cannot connect to worker" in causes["gloo-loopback"]
    assert "Seen on worker: mlx5_0 is not active" in causes["mtu-mismatch"]
    assert "lock too little" not in causes["memlock"] and "NCCL_BUFFSIZE" not in causes["memlock"]
    assert "not certain" in causes["fabric-manager"] and "not certain" in causes["cuda-out-of-memory"]
    assert "[toolkit-cgroups]" in cluster.cli("check", check=False).stdout
