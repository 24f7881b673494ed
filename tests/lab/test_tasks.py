"""A cluster that a release brought up becomes an embedder, and then gets an adapter."""

import json

import pytest

from lab import models
from lab.deployment import output_of
from tests.lab.test_upgrade import install, release  # noqa: F401
from tests.support import ROOT, quick_config

pytestmark = pytest.mark.lab

# With this mount the containers stay, and so do the release's supervisors.
CONFIG = quick_config(container={"mounts": ["/models:/models:ro"]})
ADAPTER = 'sql=1, "new"'


@pytest.fixture(scope="module")
def cluster(deploy_for_module, release):  # noqa: F811
    cluster = deploy_for_module(CONFIG)
    install(release, cluster.lab.project)
    cluster.up()
    install(ROOT, cluster.lab.project)
    return cluster


def post(cluster, path, **body):
    argv = ["curl", "-s", "-m", "30", cluster.plan.url + path, "-H", "Content-Type: application/json"]
    return json.loads(cluster.lab.run([*argv, "-d", json.dumps(body)], check=True).stdout)


def test_an_embedder_without_its_task_is_refused_before_anything_stops(cluster):
    models.install(cluster.lab.path("head", "/models/all-MiniLM-L6-v2"), "all-MiniLM-L6-v2")
    starts = len(cluster.starts())

    with cluster.configured(model={"path": "/models/all-MiniLM-L6-v2"}):
        printed = cluster.up_fails()

    assert "Set model.task to embed. [task]" in printed
    assert len(cluster.starts()) == starts and cluster.every_rank_answers()


def test_a_running_model_becomes_an_embedder_in_the_same_containers(cluster):
    containers = list(map(cluster.container_id, cluster.lab.hosts))
    cluster.configure(model={"task": "embed"})

    cluster.up()

    example = cluster.lab.run(["sh", "-c", cluster.outputs()["curl"]], check=True)
    assert len(json.loads(example.stdout)["data"][0]["embedding"]) == 128
    assert all("--runner pooling" in " ".join(cluster.starts(host)[-1]["argv"]) for host in cluster.lab.hosts)
    assert list(map(cluster.container_id, cluster.lab.hosts)) == containers
    for command in (["chat", "Hello"], ["bench"]):
        done = cluster.cli(*command)
        assert done.returncode == 2 and "task is embed" in output_of(done), output_of(done)


def test_an_adapter_is_copied_mounted_served_and_watched(cluster):
    cluster.replace_config(CONFIG)
    cluster.configure(model={"adapters": {ADAPTER: "/lora/sql"}})
    on_head, on_worker = (
        cluster.lab.path(host, "/lora/sql/adapter_model.safetensors") for host in cluster.lab.hosts
    )
    models.install_adapter(on_worker.parent, 128, rank=24)
    on_worker.write_bytes(on_worker.read_bytes()[:-1])
    refusal = output_of(cluster.step_refuses("weights"))
    assert "is truncated" in refusal and f"set model.adapters.{ADAPTER}.source" in refusal
    models.install_adapter(on_worker.parent, 128, rank=24)

    cluster.up()

    assert on_head.read_bytes() == on_worker.read_bytes()
    assert post(cluster, "/completions", model=ADAPTER, prompt="a", max_tokens=2)["model"] == ADAPTER
    assert all(
        "--max-lora-rank 32" in " ".join(cluster.starts(host)[-1]["argv"]) for host in cluster.lab.hosts
    )
    cluster.lab.on("worker", ["rm", "/lora/sql/adapter_config.json"])
    assert "worker: /lora/sql/adapter_config.json is gone" in cluster.preview()
