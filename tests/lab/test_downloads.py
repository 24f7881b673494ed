"""Downloads with the hubs' real clients, from a hub inside the lab."""

import contextlib
import re
import shutil
import subprocess

import pytest

from lab.configs import stack_config
from lab.deployment import eventually, output_of
from lab.hubs import ModelHub, Proxy, Registry
from lab.models import install, install_adapter, write_shard
from lab.paths import REAL_MODEL

pytestmark = [
    pytest.mark.lab,
    pytest.mark.skipif(not REAL_MODEL.is_dir(), reason="the real image and model are not installed"),
]

CONFIG = stack_config(ssh={"user": "ops"})
REPO = CONFIG["model"]["source"]["repo"]
TOKEN = "hf_onlyTheHubMaySeeThis"
LOGIN = {"VLLM_CLUSTER_HUB_TOKEN": TOKEN}
PROXY_PASSWORD = "onlyTheProxyMaySeeThis"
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


@contextlib.contextmanager
def only_through_a_proxy(c, service):
    rule = ["OUTPUT", "-p", "tcp", "--dport", service.address.partition(":")[2], "-j", "REJECT"]
    with Proxy(c.lab, "me", PROXY_PASSWORD) as proxy, contextlib.ExitStack() as undo:
        for host in c.lab.hosts:
            c.lab.on(host, ["iptables", "-I", *rule])
            undo.callback(c.lab.on, host, ["iptables", "-D", *rule])
        yield {"url": proxy.url, "user": "me"}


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


def test_both_hubs_through_a_proxy_with_a_login(c, hub, small):
    secrets = LOGIN | {"VLLM_CLUSTER_PROXY_PASSWORD": PROXY_PASSWORD}
    with only_through_a_proxy(c, hub) as proxy:
        assert "Set proxy.url" in refused(c)
        c.configure(proxy=proxy)
        assert "Set both, or neither" in refused(c)
        said = refused(c, LOGIN | {"VLLM_CLUSTER_PROXY_PASSWORD": "mis/typed@"})
        assert "the secret proxyPassword" in said and "typed" not in said
        with c.configured(proxy={"noProxy": hub.address.partition(":")[0]}):
            assert "no working route to the hub" in refused(c, secrets)
        for name in ("huggingface", "modelscope"):
            c.configure(model={"source": {"hub": name}})
            assert PROXY_PASSWORD not in output_of(c.step_passes("weights", secrets))
            assert_everywhere(c, small)
            for host in c.lab.hosts:
                shutil.rmtree(folder(c, host))
    assert c.files_holding("head", [PROXY_PASSWORD], "/home", "/tmp", "/dev/shm", "/var/lib/docker") == []


def test_a_pull_works_once_docker_has_the_settings_that_the_refusal_gives(c):
    login = {"VLLM_CLUSTER_REGISTRY_TOKEN": "word"}
    with Registry(c.lab, "reader", "word") as registry:
        c.lab.load_image("head", c.lab.build_image("draft:1", variant="proxied"))
        registry.push("head", "draft:1", "proxied:1")
        with only_through_a_proxy(c, registry) as proxy:
            container = {"image": f"{registry.address}/proxied:1", "registryUser": "reader"}
            c.configure(container=container, proxy=proxy)
            said = c.step_refuses("images", login).stderr
            assert said.count("Docker here uses no proxy") == 2
            settings = re.findall(r'Environment="(.*)"', said.replace(":PASSWORD@", f":{PROXY_PASSWORD}@"))
            # The lab's systemctl reads no unit files.
            start = "dockerd --containerd /run/containerd/containerd.sock >/dev/null 2>&1"
            c.lab.fault("worker", "docker-stopped")
            c.lab.on("worker", ["env", *settings, "sh", "-c", f"{start} & systemctl await docker"])
            assert "worker: pulled layer" in c.step_passes("images", login).stderr
        c.lab.on("head", ["docker", "image", "inspect", container["image"]])
    c.configure(container={"image": f"{registry.address}/proxied:2"})
    said = c.step_refuses("images", login).stderr
    assert f"Docker here uses the proxy {proxy['url'].removeprefix('http://')}" in said
    assert PROXY_PASSWORD not in said


def test_an_embedders_pooling_files_and_an_adapter_are_downloaded_too(c, tmp_path):
    install(tmp_path / "model", "all-MiniLM-L6-v2")
    write_shard(tmp_path / "model/model-00001-of-00001.safetensors", 64, [])
    install_adapter(tmp_path / "lora", 128)
    with ModelHub(
        c.lab, {"lab/small@v2": tmp_path / "model", "lab/lora": tmp_path / "lora"}, port=8101
    ) as own:
        adapter = {"path": "/home/ops/lora", "source": {"repo": "lab/lora", "endpoint": own.url}}
        c.configure(model={"task": "embed", "source": {"endpoint": own.url}, "adapters": {"a": adapter}})
        staged(c)

    assert_everywhere(c, tmp_path / "model")
    for host in c.lab.hosts:
        subprocess.run(
            ["diff", "-r", "--exclude=.*", tmp_path / "lora", c.lab.path(host, "/home/ops/lora")], check=True
        )
