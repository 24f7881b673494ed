"""Downloads with the hubs' real clients, from a hub inside the lab."""

import re
import shutil
import subprocess

import pytest

from lab.configs import stack_config
from lab.deployment import eventually, output_of
from lab.hubs import ModelHub
from lab.models import write_shard
from lab.paths import REAL_MODEL

pytestmark = [
    pytest.mark.lab,
    pytest.mark.skipif(not REAL_MODEL.is_dir(), reason="the real image and model are not installed"),
]

CONFIG = stack_config(ssh={"user": "ops"})
REPO = CONFIG["model"]["source"]["repo"]
TOKEN = "hf_onlyTheHubMaySeeThis"
LOGIN = {"VLLM_CLUSTER_HUB_TOKEN": TOKEN}
SHARD = "model-00001-of-00002.safetensors"


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    return deploy_for_module(CONFIG, engine="real", weights_on=[], pulumi=False)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    (folder / "notes").mkdir()
    (folder / "notes/card.md").write_text("A small model.")
    (folder / "config.json").write_text("{}")
    for name in (SHARD, SHARD.replace("00001", "00002")):
        write_shard(folder / name, 3 << 20, [name[10].encode() * (3 << 20)])
    return folder


@pytest.fixture
def hub(cluster, small):
    with ModelHub(cluster.lab, {REPO: REAL_MODEL, "lab/small@v2": small}, TOKEN) as hub:
        yield hub


@pytest.fixture
def c(cluster, hub):
    cluster.replace_config(CONFIG)
    source = {"repo": "lab/small", "revision": "v2", "endpoint": hub.url}
    cluster.configure(model={"path": "/home/ops/model", "source": source})
    yield cluster
    for host in cluster.lab.hosts:
        shutil.rmtree(folder(cluster, host), ignore_errors=True)


def folder(c, host):
    return c.lab.path(host, c.node(host).weights)


def assert_everywhere(c, original):
    for host in c.lab.hosts:
        subprocess.run(["diff", "-r", "--exclude=.*", original, folder(c, host)], check=True)
        assert {path.stat().st_uid for path in folder(c, host).rglob("*")} == {
            folder(c, host).parent.stat().st_uid
        }
        assert c.containers(host) == []


def staged(c):
    output = output_of(c.step_passes("weights", LOGIN))
    assert TOKEN not in output
    return output


def refused(c, env=LOGIN):
    return output_of(c.step_refuses("weights", env))


def assert_no_token(c):
    folders = ["/home", "/root", "/tmp", "/dev/shm", "/var/lib/docker/containers"]
    assert c.files_holding("head", [TOKEN], *folders) == []


def test_the_real_model_is_downloaded_once_and_reaches_the_second_host(c, hub):
    c.configure(model={"source": {"repo": REPO, "revision": None}})
    staged(c)
    assert_everywhere(c, REAL_MODEL)
    assert staged(c) == ""
    assert hub.downloads().count(("192.0.2.11", "model.safetensors")) == 1
    assert {client for client, _ in hub.downloads()} == {"192.0.2.11"}
    c.configure(model={"source": {"revision": "v3"}})
    assert f"holds a download of {REPO}, and model.source names {REPO} at v3" in refused(c)


def test_modelscope(c, small):
    c.configure(model={"source": {"hub": "modelscope"}})
    staged(c)
    assert_everywhere(c, small)
    assert_no_token(c)


def test_a_lost_shard_is_fetched_alone(c, hub, small):
    shutil.copytree(small, folder(c, "head"), ignore=shutil.ignore_patterns(SHARD))
    c.lab.on("head", ["chown", "-R", "ops", c.node("head").weights])
    staged(c)
    assert_everywhere(c, small)
    assert {name for _, name in hub.downloads() if name.endswith(".safetensors")} == {SHARD}


def test_a_cut_download_ends_its_container_and_resumes(c, hub, small):
    hub.misbehave(stall=SHARD)
    step = c.start_step("weights", LOGIN)
    other = SHARD.replace("00001", "00002")
    eventually(lambda: list(folder(c, "head").rglob(other)))
    assert TOKEN not in c.lab.on("head", "ps axeww; docker inspect $(docker ps -q)").stdout
    step.kill()
    eventually(lambda: not c.containers("head"))
    assert [path.name for path in folder(c, "head").iterdir()] == [".vllm-cluster-partial"]
    assert_no_token(c)
    hub.misbehave()
    staged(c)
    assert_everywhere(c, small)
    assert [name for _, name in hub.downloads()].count(other) == 1


def test_a_corrupt_download_is_not_kept_and_a_users_file_is_not_replaced(c, hub, small):
    folder(c, "head").mkdir()
    (folder(c, "head") / "config.json").write_text('{"mine": 1}')
    c.lab.on("head", "chown -R ops /home/ops/model")
    hub.misbehave(corrupt=SHARD)
    assert f"{SHARD} arrived damaged" in refused(c)
    hub.misbehave()
    assert "config.json differs from the hub's" in refused(c)
    assert (folder(c, "head") / "config.json").read_text() == '{"mine": 1}'
    c.configure(model={"overwrite": True})
    staged(c)
    assert_everywhere(c, small)


def test_a_missing_token_and_a_silent_hub_are_told_apart(c, hub):
    assert re.search("head: cannot download lab/small: .*401.* the secret hubToken", refused(c, env={}))
    hub.stop()
    assert "no working route to the hub" in refused(c)
