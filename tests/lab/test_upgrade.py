"""A cluster that a release brought up goes on serving under today's code."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest
import yaml

from lab.deployment import PULUMI
from tests.scraping import scrape
from tests.support import ROOT

pytestmark = pytest.mark.lab

RELEASE = "1c1da888a3df111133104163f08c96cc08969a73"
CODE = ["__main__.py", "components", "vllm_cluster"]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, "The release is not in this clone. Run `git fetch --unshallow`."
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def install(source, project):
    """Leaves the stack file and the state as they are."""
    for name in CODE:
        if (source / name).is_dir():
            shutil.rmtree(project / name)
            shutil.copytree(source / name, project / name)
        else:
            shutil.copy(source / name, project)


def running(cluster):
    """By host: the engine's starts and processes, and each container with the time of its start."""
    containers = "docker inspect -f '{{.Id}} {{.State.StartedAt}}' $(docker ps --all --quiet)"
    return {
        host: (
            len(cluster.starts(host)),
            cluster.pids(host, "vllm serve") + cluster.pids(host, "ray start"),
            cluster.lab.on(host, containers).stdout,
        )
        for host in cluster.lab.hosts
    }


def agents(cluster):
    return {json.loads(cluster.file(host, "status.json").read_text())["agent"] for host in cluster.lab.hosts}


@pytest.mark.parametrize(
    ("stack", "key"), [("ascend", None), ("h800", None), ("ascend-single", "sk-released-0123456789")]
)
def test_an_upgrade_restarts_nothing_and_the_cluster_lives_on(deploy, release, stack, key):
    entries = yaml.safe_load((release / f"Pulumi.{stack}.yaml").read_text())["config"]
    cluster = deploy({name.partition(":")[2]: value for name, value in entries.items()})
    lab, last = cluster.lab, cluster.config["hosts"][-1]["name"]
    install(release, lab.project)
    if key:
        cluster.set_secret("apiKey", key)
    cluster.up()
    before, outputs, released_agents = running(cluster), cluster.outputs(), agents(cluster)
    assert all(processes for _, processes, _ in before.values())

    install(ROOT, lab.project)
    preview = json.loads(lab.run([*PULUMI, "preview", "--json"], check=True).stdout)
    assert not {"replace", "delete"} & set(preview["changeSummary"])
    printed = cluster.up()

    assert ("writes every prompt" in printed) == (stack == "h800")
    assert running(cluster) == before
    assert outputs.items() <= cluster.outputs().items()
    assert agents(cluster) == released_agents
    assert scrape(cluster) == {}
    assert cluster.every_rank_answers()
    assert json.loads(cluster.cli("status", "--json", check=True).stdout)["phase"] == "serving"
    cluster.unchanged("--refresh")

    cluster.kill_engine(last)
    cluster.serves_again(2)
    assert agents(cluster) == {cluster.file("head", "agent.pyz").readlink().name} != released_agents
    assert scrape(cluster)["restarts_total"] == scrape(cluster, last)['node_phase{phase="running"}'] == 1
    assert ("--disable-log-requests" in cluster.starts()[-1]["argv"]) == (stack == "h800")

    containers = {host: cluster.container_id(host) for host in lab.hosts}
    cluster.configure(serve={"args": {"max-num-seqs": 24}})
    cluster.up()
    argv = cluster.starts()[-1]["argv"]
    assert argv[argv.index("--max-num-seqs") + 1] == "24"
    assert {host: cluster.container_id(host) for host in lab.hosts} == containers
    assert cluster.every_rank_answers()
    if key:
        cluster.api_key = None
        assert not cluster.ask()

    cluster.destroy()
    for host in lab.hosts:
        assert cluster.containers(host) == []
        assert not lab.path(host, "/var/lib/vllm-cluster").exists()
