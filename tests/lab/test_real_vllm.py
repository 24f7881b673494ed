"""Real vLLM and real Ray, on CPU, across two hosts."""

import json
import re

import pytest

from lab.configs import real_pipeline_config
from lab.deployment import eventually
from tests.streams import assert_drained, streaming

pytestmark = [pytest.mark.lab, pytest.mark.real]

OLDEST_KEY, OLD_KEY, NEW_KEY = "sk-past-0123456789", "sk-real-0123456789", "sk-next-0123456789"


def recovers(cluster, fault):
    def serving_events():
        return cluster.file("head", "history.json").read_text().count("serving the revision")

    before = serving_events()
    fault()
    eventually(lambda: serving_events() == before + 1, 600)
    return "Paris" in cluster.ask(seconds=120)


def answers_to(cluster, key):
    cluster.api_key = key
    return "Paris" in cluster.ask(seconds=120)


@pytest.mark.long
def test_nnodes_survives_a_power_cut_of_its_head(deploy):
    cluster = deploy(real_pipeline_config("nnodes"), engine="real")

    cluster.up()

    assert "Paris" in cluster.ask(seconds=120)
    assert recovers(cluster, lambda: cluster.power_cycle("head"))


def test_ray_answers_and_is_benchmarked_by_vllm_itself(deploy):
    cluster = deploy(real_pipeline_config("ray"), engine="real")

    cluster.up()

    assert "Paris" in cluster.ask(seconds=120)
    bench = cluster.cli(
        "bench", "--concurrency", "2", "--input-tokens", "16", "--output-tokens", "4", "--json"
    )
    assert bench.returncode == 0, bench.stderr
    [row] = json.loads(bench.stdout)
    assert row["tool"] == "vllm bench serve" and row["tokens_per_second"] > 0
    cluster.destroy()
    assert not cluster.pids("worker", "raylet")


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    """Two data-parallel ranks. Their tests come last, so that no two real clusters run at once."""
    cluster = deploy_for_module("lab", engine="real")
    cluster.configure(serve={"args": {"api-server-count": 2}, "timeouts": {"drain": 300}})
    cluster.set_secret("previousApiKey", OLDEST_KEY)
    cluster.set_secret("apiKey", OLD_KEY)
    cluster.up()
    return cluster


def test_each_rank_answers_and_every_route_is_guarded(cluster):
    assert all("Paris" in cluster.ask(rank=rank, seconds=120) for rank in (0, 1))
    log = cluster.file("head", "logs/engine.log").read_text()
    assert cluster.api_key not in log
    routes = dict(re.findall(r"Route: (\S+), Methods: (\w+)", log))
    assert {"/invocations", "/tokenize", "/health"} <= set(routes)
    status = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-g"]
    answers = {
        path: cluster.lab.run(
            [*status, "-X", method.replace("HEAD", "GET"), cluster.plan.origin + path]
        ).stdout
        for path, method in (routes | {"/metrics": "GET"}).items()
    }
    assert {path: code for path, code in answers.items() if code != "401"} == {
        "/health": "200",
        "/metrics": "200",
    }
    assert json.loads(cluster.cli("status", "--json").stdout)["load"]["waiting"] == 0


def test_keys_rotate_without_a_restart(cluster):
    engine = cluster.pids("head", "vllm serve")
    assert answers_to(cluster, OLDEST_KEY)
    cluster.set_secret("previousApiKey", OLD_KEY)
    cluster.set_secret("apiKey", NEW_KEY)

    cluster.up()

    assert [answers_to(cluster, key) for key in (OLDEST_KEY, OLD_KEY, NEW_KEY)] == [False, True, True]
    assert engine and cluster.pids("head", "vllm serve") == engine


@pytest.mark.long
def test_data_parallel_ranks_survive_a_loss(cluster):
    assert recovers(cluster, lambda: cluster.kill_engine("worker"))


def test_a_stop_drains(cluster):
    with streaming(cluster, tokens=12) as outcomes:
        cluster.cli("stop", check=True)
    assert_drained(outcomes)
