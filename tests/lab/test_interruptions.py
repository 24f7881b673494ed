"""What is cut short or held up beside a running service."""

import signal
import subprocess
import time

import pytest

from lab.deployment import eventually
from vllm_cluster.agent.supervisor.link import SILENCE_SECONDS

pytestmark = pytest.mark.lab


def test_an_interrupted_benchmark_stops_loading_the_service(cluster):
    # A test run in the background inherits an ignored SIGINT.
    argv = [
        "env",
        "--default-signal=INT",
        "vllm-cluster",
        "bench",
        "--output-tokens",
        "1000",
        "--stack",
        cluster.stack,
    ]
    bench = cluster.lab.popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    pattern = "bin/vllm bench serve"
    eventually(lambda: cluster.pids("head", pattern))
    # Frozen, it cannot end by finishing.
    cluster.lab.on("head", ["kill", "-STOP", *cluster.pids("head", pattern)])

    bench.send_signal(signal.SIGINT)

    bench.wait(60)
    eventually(lambda: not cluster.pids("head", "bench serve"))
    assert cluster.ask()


def test_a_stalled_disk_is_no_lost_host_and_a_frozen_supervisor_is(cluster):
    starts, engine = len(cluster.starts()), cluster.pids("worker", "vllm serve")
    # Whoever reads a FIFO waits, as for a disk that does not answer.
    hold = f"{cluster.node('head').folder}/hold.json"
    cluster.lab.on("head", ["mkfifo", hold])
    time.sleep(SILENCE_SECONDS + 2)
    assert cluster.pids("worker", "vllm serve") == engine != []

    supervisor = cluster.pids("head", ".pyz supervise")
    cluster.lab.on("head", ["kill", "-STOP", *supervisor])
    eventually(lambda: not cluster.pids("worker", "vllm serve"))

    cluster.lab.on("head", ["rm", hold])
    cluster.lab.on("head", ["kill", "-CONT", *supervisor])
    cluster.serves_again(starts + 1)
