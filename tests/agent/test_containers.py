"""What becomes of the containers that Docker lists: ours, and those that are taken over."""

import json

import pytest

from vllm_cluster.agent.host import docker
from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.service import containers, takeover
from vllm_cluster.contract.container import CLUSTER_LABEL, DIGEST_LABEL, FOLDER_LABEL
from vllm_cluster.contract.service import ContainerIdentity
from vllm_cluster.contract.status import CONTAINER, StagedContainer

WANTED = ContainerIdentity("ours-head", "digest", "engine:1")


def container(id="abc", name="ours-head", digest="digest", status="running", image="sha", **options):
    said = {"Id": id, "Name": "/" + name, "Image": image, "HostConfig": options}
    state = {"Status": status, "Running": status == "running"}
    labels = {CLUSTER_LABEL: "ours", DIGEST_LABEL: digest}
    return docker.Inspected({**said, "State": state, "Config": {"Labels": labels}})


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "ours")
    folder.save(CONTAINER, StagedContainer("abc", "identity"), durable=False)
    folder.write_bytes("owners/lost", b"new", durable=False)
    return folder


def daemon(monkeypatch, *listed):
    commands = []
    monkeypatch.setattr(docker, "_listed", lambda *_: list(listed))
    monkeypatch.setattr(docker, "docker", lambda *words, **_: commands.append(words))
    return commands


@pytest.mark.parametrize(
    ("found", "fault"),
    [
        (container(), None),
        (container(status="restarting"), None),
        (None, "the container is not on the host"),
        (container(digest="other"), "the container has other options"),
        (container(id="def"), "the container is not the one in use"),
        (container(name="ours-lost"), "the container is from a state that was lost"),
        (container(status="exited"), "the container is exited"),
        (container(image="older"), "engine:1 now names another image"),
    ],
)
def test_why_a_container_is_made_again(folder, found, fault):
    assert containers.fault(folder, found, WANTED, "sha") == fault


@pytest.mark.parametrize(
    ("listed", "faulty", "done", "still_staged"),
    [
        ([], [], [], False),
        ([container()], [], [], True),
        ([container(status="exited")], [], [], True),
        ([container(status="exited")], ["ab"], ["rm abc"], False),
        ([container()], ["ab"], ["rename ours-head.abc"], True),
        ([container(digest="other")], [], ["rename ours-head.abc"], True),
        ([container("def", digest="failed"), container(name="ours-head.abc")], [], ["rm def"], True),
        ([container("def"), container(name="ours-head.abc", digest="old")], ["def"], ["rm def"], True),
        ([container(), container("def", "ours-renamed")], [], ["rm def"], True),
    ],
)
def test_a_handover_only_renames_what_serves(monkeypatch, folder, listed, faulty, done, still_staged):
    for one in listed:
        one.labels[FOLDER_LABEL] = str(folder)
    commands = daemon(monkeypatch, *listed)
    containers.make_room(folder, WANTED, faulty)
    assert [f"{words[0]} {words[-1]}" for words in commands] == done
    assert bool(folder.load(CONTAINER)) == still_staged


def test_a_container_of_another_folder_is_drained_and_removed(monkeypatch, folder):
    commands = daemon(monkeypatch, container(digest="other"))
    containers.make_room(folder, WANTED, [])
    assert [words[0] for words in commands] == ["stop", "rm"]


@pytest.mark.parametrize(
    ("status", "policy", "stored"),
    [
        ("running", {"Name": ""}, {"policy": "no", "running": True}),
        (
            "running",
            {"Name": "on-failure", "MaximumRetryCount": 3},
            {"policy": "on-failure:3", "running": True},
        ),
        ("exited", {"Name": "always"}, {"policy": "always", "running": False}),
    ],
)
def test_a_manual_container_is_put_back_as_it_was(monkeypatch, folder, status, policy, stored):
    commands = daemon(monkeypatch, container(name="manual", status=status, RestartPolicy=policy))
    takeover.stop(folder, ["manual"])
    assert json.loads((folder.private.path / "taken-over.json").read_text()) == {"manual": stored}
    commands.clear()
    takeover.put_back(folder)
    assert commands[0] == ("update", "--restart", stored["policy"], "manual")
    assert (("start", "manual") in commands) == stored["running"]
    assert takeover.pending(folder) == {}
