"""The images step, with real Docker daemons and a real registry."""

import base64
import itertools
import shutil

import pytest

from lab.configs import hosts, stack_config
from lab.deployment import output_of
from lab.hubs import Registry

pytestmark = pytest.mark.lab

HOSTS = ["head", "worker", "worker2"]
CONFIG = stack_config(hosts=hosts(3), serve={"parallel": {"data": 3}})
PASSWORD = "s3cret-of-the-registry"
LOGIN = {"VLLM_CLUSTER_REGISTRY_TOKEN": PASSWORD}
variants = itertools.count()


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    return deploy_for_module(CONFIG, images_on=[], weights_on=[], pulumi=False)


@pytest.fixture
def c(cluster):
    cluster.replace_config(CONFIG)
    return cluster


@pytest.fixture(scope="module")
def registry(cluster):
    with Registry(cluster.lab, "reader", PASSWORD) as registry:
        yield registry


def build(c, name):
    return c.lab.build_image(name, variant=str(next(variants)))


def load(c, host, name):
    c.lab.load_image(host, build(c, name))


def publish(c, registry, name):
    load(c, "head", "draft:1")
    digest = registry.push("head", "draft:1", name)
    c.lab.on("head", ["docker", "rmi", "draft:1"])
    return digest


def ids(c, image):
    argv = ["docker", "image", "inspect", "--format", "{{.Id}}", image]
    return [c.lab.on(host, argv, check=False).stdout.strip() for host in HOSTS]


def staged(c, env=None, **container):
    c.configure(container=container)
    done = c.step_passes("images", env)
    [only] = set(ids(c, container["image"]))
    assert only
    return output_of(done)


def refused(c, env=None, **container):
    c.configure(container=container)
    return output_of(c.step_refuses("images", env))


@pytest.mark.parametrize("encrypt", [False, True])
def test_the_one_host_that_has_it_streams_it_once(c, encrypt):
    image = f"streamed:{encrypt}"
    load(c, "worker", image)
    c.configure(model={"encrypt": encrypt})
    assert staged(c, image=image).count("received the image from worker") >= 2
    assert staged(c, image=image) == ""


def test_a_bare_id_is_streamed(c):
    load(c, "worker2", "nameless:1")
    staged(c, image=ids(c, "nameless:1")[2].removeprefix("sha256:")[:12])


def test_a_name_without_a_tag_sends_no_other_tags(c):
    load(c, "head", "tagless:latest")
    load(c, "head", "tagless:private")
    staged(c, image="tagless")
    assert ids(c, "tagless:private")[1:] == ["", ""]


def test_an_id_that_no_host_has_is_not_pulled(c):
    assert "an id cannot be pulled" in refused(c, image="abcdef012345")


def test_hosts_with_different_images_are_refused_and_keep_them(c):
    load(c, "head", "split:1")
    load(c, "worker", "split:1")
    before = ids(c, "split:1")
    output = refused(c, image="split:1")
    assert f"head has {before[0][7:19]}, worker has {before[1][7:19]}" in output
    assert ids(c, "split:1") == before


def test_an_archive_on_any_host_reaches_all(c):
    assert "no host has /data/image.tar" in refused(c, image="archived:1", archive="/data/image.tar")
    archive = c.lab.path("worker2", "/data/image.tar")
    archive.write_bytes(build(c, "archived:1").read_bytes()[:5000])
    assert "worker2: Docker cannot load /data/image.tar" in refused(c)
    shutil.copy(build(c, "other:1"), archive)
    assert "holds other:1, not archived:1" in refused(c)
    shutil.copy(build(c, "archived:1"), archive)
    staged(c, image="archived:1")


def test_a_firewall_between_hosts_is_named(c):
    load(c, "head", "walled:1")
    rule = ["INPUT", "-p", "tcp", "--syn", "--dport", "1024:65535", "-j", "REJECT"]
    c.lab.on("head", ["iptables", "-I", *rule])
    try:
        assert "worker: cannot reach head at 192.0.2.11:" in refused(c, image="walled:1")
    finally:
        c.lab.on("head", ["iptables", "-D", *rule])


def test_it_is_pulled_once_through_a_mirror_and_no_login_stays(c, registry):
    publish(c, registry, "team/engine:1")
    output = staged(c, LOGIN, image="team/engine:1", mirror=registry.address, registryUser="reader")
    assert output.count("pulling") == 1
    assert "head: pulled layer 1 of 1" in output
    assert PASSWORD not in output
    secrets = [PASSWORD, base64.b64encode(f"reader:{PASSWORD}".encode()).decode()]
    assert c.files_holding("head", secrets, "/root", "/tmp", "/dev/shm", c.node("head").folder) == []
    c.lab.path("head", "/tmp/left").write_text(PASSWORD)
    assert c.files_holding("head", secrets, "/tmp") == ["/tmp/left"]


def test_an_image_named_by_digest_is_pulled_on_each_host(c, registry):
    image = f"{registry.address}/pinned@{publish(c, registry, 'pinned:1')}"
    assert staged(c, LOGIN, image=image, registryUser="reader").count("pulling") == 3


def test_a_failed_pull_says_why(c, registry):
    publish(c, registry, "guarded:1")
    image = f"{registry.address}/guarded"
    output = refused(c, {"VLLM_CLUSTER_REGISTRY_TOKEN": "wrong"}, image=f"{image}:1", registryUser="reader")
    assert "unauthorized" in output and "the secret registryToken" in output
    assert "manifest unknown" in refused(c, LOGIN, image=f"{image}:2")
    assert "Set both, or neither" in refused(c)
