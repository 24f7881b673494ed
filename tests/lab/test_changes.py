"""Changes to a running service: in place, refused, or rolled back."""

import json
import re
import subprocess

import pytest

from lab.deployment import eventually
from tests.support import quick_config

pytestmark = pytest.mark.lab

CONFIG = quick_config(
    container={"mounts": ["/models:/models:ro"]}, serve={"env": {"LAB_TOKEN_SECONDS": 0.05}}
)


@pytest.fixture(scope="module")
def running(deploy_for_module):
    cluster = deploy_for_module(CONFIG)
    cluster.up()
    return cluster


@pytest.fixture
def cluster(running):
    """Each test changes what serves, or leaves the config as it found it."""
    yield running
    assert running.ask()


def fails_with(cluster, **sections):
    with cluster.configured(**sections):
        return cluster.up_fails()


def test_a_changed_flag_shows_old_and_new_and_keeps_the_containers(cluster):
    containers = [cluster.container_id(host) for host in ("head", "worker")]
    cluster.configure(serve={"args": {"max-num-seqs": 128}})

    preview = cluster.preview()
    cluster.up()

    assert re.search(r'- +"max-num-seqs": 16,\s+\+ +"max-num-seqs": 128,', preview)
    assert not re.search(r"\breplace\b", preview)
    assert "docker:index" not in preview
    assert "128" in cluster.starts("worker")[-1]["argv"]
    assert [cluster.container_id(host) for host in ("head", "worker")] == containers


def test_a_revision_that_fails_is_diagnosed_and_rolled_back(cluster):
    good, starts = cluster.plan.revision, len(cluster.starts())

    printed = fails_with(cluster, serve={"env": {"LAB_FAIL_START": "oom"}})

    assert "out of memory" in printed.lower()
    assert cluster.outputs()["url"] == cluster.plan.url
    assert f"Rolled back: the last good revision, {good}" in printed
    cluster.serves_again(starts + 2)


def test_going_back_with_new_timeouts_and_waivers_restarts_nothing(cluster):
    starts = len(cluster.starts())
    cluster.configure(serve={"timeouts": {"drain": 40}, "restartBudget": 7}, checks={"waive": ["mtu"]})

    cluster.up()

    assert json.loads(cluster.file("head", "staged.json").read_text())["timeouts"]["drain"] == 40
    assert len(cluster.starts()) == starts
    assert re.search(r"Resources:\s+\d+ unchanged", cluster.up())


def test_a_stalled_start_fails_with_the_stacks_saved(cluster):
    starts = len(cluster.starts())

    printed = fails_with(cluster, serve={"env": {"LAB_FAIL_START": "stall"}, "timeouts": {"stall": 6}})

    assert "no progress for 6 s" in printed
    assert "[stalled-shard-load]" in printed
    assert "most recent call first" in cluster.file("worker", "logs/engine.log").read_text()
    cluster.serves_again(starts + 2)


def test_any_text_a_patch_and_another_model_under_the_same_mount_keep_the_containers(cluster):
    container, starts = cluster.container_id("head"), len(cluster.starts())
    original = cluster.lab.path("head", "/models/small/config.json").read_text()
    cluster.lab.on("head", ["cp", "-r", "/models/small", "/models/other"])
    cluster.configure(model={"path": "/models/other", "patches": {"config.json": {"torch_dtype": "float32"}}})
    text = 'it\'s "a b" $(touch /tmp/ran) `id` \\ ; \n第二行 %s'
    cluster.configure(
        model={"name": "模型 one"},
        serve={"args": {"chat-template": text, "additional-config": {"text": text}}, "env": {"NOTE": text}},
    )

    cluster.up()

    for host in ("head", "worker"):
        start = cluster.starts(host)[-1]
        argv = start["argv"]
        assert argv[argv.index("--chat-template") + 1] == start["env"]["NOTE"] == text
        assert json.loads(argv[argv.index("--additional-config") + 1]) == {"text": text}
        assert not cluster.lab.path(host, "/tmp/ran").exists()
    view = f"revisions/{cluster.plan.revision}/model/config.json"
    assert json.loads(cluster.file("worker", view).read_text()) == json.loads(original) | {
        "torch_dtype": "float32"
    }
    assert cluster.lab.path("worker", "/models/other/config.json").read_text() == original
    assert "/vllm-cluster/model" in cluster.starts()[-1]["argv"]

    cluster.configure(model={"patches": None})
    cluster.up()
    assert "/models/other" in cluster.starts()[-1]["argv"]
    assert (cluster.container_id("head"), len(cluster.starts())) == (container, starts + 2)


def test_a_planned_stop_waits_for_running_requests(cluster):
    starts = len(cluster.starts())
    request = cluster.lab.popen(cluster.curl_argv("prefill 10", seconds=60), stdout=subprocess.PIPE)
    metrics = ["curl", "-s", f"{cluster.plan.origin}/metrics"]
    # Only a long prefill fills the cache, while the supervisor's probes count as running requests too.
    eventually(lambda: re.search(r"kv_cache_usage_perc\{.*\} 0\.0*[1-9]", cluster.lab.run(metrics).stdout))

    restart = cluster.lab.popen(["vllm-cluster", "restart", "--stack", cluster.stack])

    eventually(lambda: cluster.phase() == "draining" or restart.poll() is not None, every=0.1)
    assert (cluster.phase(), request.poll()) == ("draining", None)
    assert restart.wait() == 0
    assert json.loads(request.communicate()[0])["choices"][0]["message"]["content"]
    assert len(cluster.starts()) == starts + 1


def test_a_planned_stop_waits_for_a_first_prefill_that_no_gauge_shows(cluster):
    argv = cluster.curl_argv("prefill 8 unchunked", seconds=60, rank=1, tokens=50)
    request = cluster.lab.popen(argv, stdout=subprocess.PIPE)
    eventually(lambda: "ESTAB" in cluster.lab.on("head", "ss -tn sport = :8000 not dst 127.0.0.1").stdout)

    assert cluster.cli("restart").returncode == 0

    assert json.loads(request.communicate()[0])["usage"]["completion_tokens"] == 50


def test_a_newer_program_restarts_nothing_and_takes_over_at_the_next_restart(cluster):
    starts = len(cluster.starts())
    before = json.loads(cluster.file("worker", "status.json").read_text())["agent"]
    with (cluster.lab.project / "vllm_cluster/contract/files.py").open("a") as source:
        source.write("# a later version\n")

    cluster.up()

    assert len(cluster.starts()) == starts
    newest = cluster.file("worker", "agent.pyz").readlink().name
    assert newest != before == json.loads(cluster.file("worker", "status.json").read_text())["agent"]
    cluster.kill_engine("worker")
    cluster.serves_again(starts + 1)
    assert json.loads(cluster.file("worker", "status.json").read_text())["agent"] == newest
