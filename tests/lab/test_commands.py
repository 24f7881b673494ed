"""The operator's commands, on a running service, by a colleague who has the stack file and no state."""

import json
import shutil
import signal
import subprocess
import tarfile

import pytest

from lab.deployment import eventually
from tests.support import quick_config
from vllm_cluster.spec import load_stack_file

pytestmark = pytest.mark.lab

KEY = "sk-0123456789abcdef"
CONFIG = quick_config(
    platform="ascend",
    container={"image": "quay.io/ascend/vllm-ascend:v0.18.0rc1"},
    serve={"parallel": {"tensor": 2}, "env": {"http_proxy": "http://me:hunter22@192.0.2.1:3128"}},
)


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    cluster = deploy_for_module(CONFIG)
    cluster.set_secret("apiKey", KEY)
    cluster.up()
    shutil.rmtree(cluster.lab.project / ".pulumi")
    return cluster


def as_json(cluster, *arguments):
    done = cluster.cli(*arguments, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_status(cluster):
    status = as_json(cluster, "status")

    assert (status["phase"], status["revision"], status["restarts"]) == ("serving", cluster.plan.revision, 0)
    assert status["load"]["waiting"] == 0
    worker = status["nodes"][1]
    assert [device["id"] for device in worker["devices"]] == [0, 1]
    assert all(device["free_mib"] < device["total_mib"] / 2 for device in worker["devices"])
    assert "serving" in cluster.lab.run(["vllm-cluster", "status"], check=True).stdout


def test_chat_keeps_a_conversation_going(cluster):
    assert as_json(cluster, "chat", "Hello")["content"]
    assert len(cluster.cli("chat", "--max-tokens", "4", input="one\ntwo\n").stdout.splitlines()) == 2


def test_bench(cluster):
    rows = as_json(cluster, "bench", "--concurrency", "1,2", "--output-tokens", "4")

    assert [(row["concurrency"], row["tool"]) for row in rows] == [
        (1, "vllm bench serve"),
        (2, "vllm bench serve"),
    ]
    assert all(row["first_token_ms"] > 0 and row["tokens_per_second"] > 0 for row in rows)


def test_bench_without_vllms_own(cluster):
    inside = ["docker", "exec", cluster.plan.head.container.name]
    cluster.lab.on("head", [*inside, "mv", "/usr/local/bin/vllm", "/vllm"])
    try:
        done = cluster.cli("bench", "--concurrency", "2", "--output-tokens", "4", "--json")
    finally:
        cluster.lab.on("head", [*inside, "mv", "/vllm", "/usr/local/bin/vllm"])

    [row] = json.loads(done.stdout)
    assert row["tool"] == "vllm-cluster" and row["tokens_per_second"] > 0


def test_logs_are_merged_labelled_and_followed_over_a_fresh_restart(cluster, tmp_path):
    lines = cluster.cli("logs").stdout.splitlines()
    assert {line.split()[1] for line in lines} == {"head", "worker"}
    assert [line[:20] for line in lines] == sorted(line[:20] for line in lines)
    followed = tmp_path / "followed"
    argv = ["vllm-cluster", "logs", "-f", "-n", "1", "--host", "worker"]
    with followed.open("w") as file:
        follower = cluster.lab.popen(argv, stdout=file, stderr=subprocess.STDOUT)
    eventually(followed.read_text)
    cluster.file("worker", "cache/stale").write_text("")

    assert as_json(cluster, "restart", "--fresh") == {"phase": "serving"}

    eventually(lambda: "begins" in followed.read_text())
    follower.kill()
    assert {line.split()[1] for line in followed.read_text().splitlines()} == {"worker"}
    assert not cluster.file("worker", "cache/stale").exists()


def test_a_healthy_stack_has_no_findings_and_its_bundle_no_secrets(cluster):
    plog = f"mkdir -p /root/ascend/log/plog && echo EI0006 {KEY} > /root/ascend/log/plog/plog-1.log"
    cluster.lab.on("head", ["docker", "exec", cluster.plan.head.container.name, "sh", "-c", plog])

    assert as_json(cluster, "diagnose", "--bundle") == {"findings": [], "excerpt": ""}

    [bundle] = cluster.lab.project.glob("*.tar.gz")
    with tarfile.open(bundle) as archive:
        texts = {one.name.partition("/")[2]: archive.extractfile(one).read().decode() for one in archive}
    assert texts["head/cann/root/ascend/log/plog/plog-1.log"] == "EI0006 ***\n"
    assert "910B" in texts["worker/npu-smi.txt"]
    assert not any(secret in text for text in texts.values() for secret in (KEY, "hunter22"))


def test_init_looks_at_the_hosts(cluster):
    argv = ["vllm-cluster", "init", "new", "--hosts", "192.0.2.11,192.0.2.12", "--model", "/models/small"]
    cluster.lab.run(argv, check=True)

    spec = load_stack_file(cluster.lab.project / "new/Pulumi.main.yaml").spec

    assert (spec.platform, spec.container.image) == ("ascend", CONFIG["container"]["image"])
    assert (spec.serve.parallel.world, spec.driver.version) == (8, "25.5.2")
    assert (list(spec.groups), spec.router.hosts) == (["cluster", "replica2"], ["head", "worker"])


def test_check_advises_groups_for_these_ranks(cluster):
    [found] = as_json(cluster, "check")["findings"]

    assert (found["check"], found["level"]) == ("tied-ranks", "warning")


def test_an_interrupted_benchmark_stops_loading_the_service(cluster):
    # A test run in the background inherits an ignored SIGINT.
    argv = ["env", "--default-signal=INT", "vllm-cluster", "bench", "--output-tokens", "1000"]
    argv += ["--stack", cluster.stack]
    bench = cluster.lab.popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pattern = "bin/vllm bench serve"
    eventually(lambda: cluster.pids("head", pattern))
    # Frozen, it cannot end by finishing.
    cluster.lab.on("head", ["kill", "-STOP", *cluster.pids("head", pattern)])

    bench.send_signal(signal.SIGINT)

    bench.wait(60)
    eventually(lambda: not cluster.pids("head", "bench serve"))
    assert cluster.ask()


def test_shell_has_the_engines_environment_also_when_all_is_down(cluster):
    argv = ["vllm-cluster", "shell", "--host", "worker", "--", "sh", "-c"]
    argv.append('echo "$HCCL_IF_IP $GLOO_SOCKET_IFNAME ${ASCEND_TOOLKIT_HOME:+cann}"; exit 7')

    def shell():
        done = cluster.lab.run(argv, input="")
        return done.stdout, done.returncode

    assert shell() == ("192.0.2.12 eth0 cann\n", 7)
    cluster.lab.on("worker", ["docker", "stop", cluster.node("worker").container.name])
    assert shell() == ("192.0.2.12 eth0 cann\n", 7)
    assert json.loads(cluster.cli("status", "--json").stdout)["nodes"][1]["phase"] == "absent"
