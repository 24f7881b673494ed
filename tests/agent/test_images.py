import shutil

import pytest

from vllm_cluster.agent.images import obtain, stream
from vllm_cluster.agent.images.identity import from_inspection
from vllm_cluster.agent.images.obtain import registry_of
from vllm_cluster.agent.report import Refusal

IMAGE = {"Id": "sha256:1", "Architecture": "arm64", "RootFS": {"Layers": ["a"]}, "Config": {"Env": ["A=1"]}}


def test_identity_follows_content_and_not_the_image_store():
    identity = from_inspection(IMAGE)
    older = {"Env": ["A=1"], "Hostname": "", "User": "", "Labels": None}
    assert from_inspection({**IMAGE, "Id": "sha256:2", "Config": older}) == identity
    assert from_inspection({**IMAGE, "RootFS": {"Layers": ["b"]}}) != identity
    assert from_inspection({**IMAGE, "Config": {"Env": ["A=2"]}}) != identity


@pytest.mark.parametrize("image", ["engine:1", "team/engine:1", "docker.io/team/engine"])
def test_names_without_a_host_log_in_to_the_default_registry(image):
    assert registry_of(image) == registry_of("engine") != "engine"


@pytest.mark.parametrize("host", ["localhost", "registry:5000", "registry.example.com"])
def test_a_named_registry_gets_the_login(host):
    assert registry_of(f"{host}/team/engine:1") == host


def test_an_image_that_would_fill_dockers_disk_is_not_loaded(tool, tmp_path):
    tool("docker", "[ $1 = info ] && pwd || touch loaded")
    size = shutil.disk_usage(tmp_path).free
    with open(tmp_path / "image.tar", "wb") as archive:
        archive.truncate(size)

    with pytest.raises(Refusal, match=f"in {tmp_path} .* Make room"):
        obtain.load("engine:1", archive.name)
    with pytest.raises(Refusal, match=f"in {tmp_path} .* Make room"):
        stream.receive("engine:1", size, {"name": "head"}, {})
    assert not (tmp_path / "loaded").exists()
