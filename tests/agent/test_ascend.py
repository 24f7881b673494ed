"""Ascend's rules: who keeps a card, what a driver change stops, and what the tools' answers mean."""

from types import SimpleNamespace

import pytest

from tests.agent.hosts import host_with
from vllm_cluster.agent.accelerators import readiness
from vllm_cluster.agent.accelerators.ascend import kept_cards, npu_smi
from vllm_cluster.agent.accelerators.ascend.driver import AscendDriver
from vllm_cluster.agent.driver import own_containers, users
from vllm_cluster.agent.host import docker
from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.host.holders import Holders
from vllm_cluster.agent.report import Refusal
from vllm_cluster.agent.service import starter
from vllm_cluster.contract.cards import Card
from vllm_cluster.contract.checks import SuperNode
from vllm_cluster.contract.container import CLUSTER_LABEL

OURS, THEIRS = {CLUSTER_LABEL: "ours"}, {CLUSTER_LABEL: "theirs"}


def container(name, devices=(), labels=None, env=(), running=True, error="", **options):
    said = {
        "Id": name,
        "Name": f"/{name}",
        "State": {"Running": running, "Error": error},
        "Config": {"Labels": labels, "Env": list(env)},
        "HostConfig": {"Devices": [{"PathOnHost": f"/dev/davinci{end}"} for end in devices], **options},
    }
    return docker.Inspected(said)


@pytest.fixture
def daemon(monkeypatch):
    """Docker's containers, and the commands that it gets."""
    daemon = SimpleNamespace(containers=[], commands=[])

    def listed(label=None):
        key, _, value = (label or "").partition("=")
        labelled = [one for one in daemon.containers if one.labels.get(key)]
        return [one for one in labelled if value in ("", one.labels.get(key))] if label else daemon.containers

    monkeypatch.setattr(docker, "containers", listed)
    monkeypatch.setattr(docker, "docker", lambda *words: daemon.commands.append((words[0], words[-1])))
    return daemon


@pytest.mark.parametrize(
    "others, privileged, used_mib, expected",
    [
        ([container("idle", [1])], False, 3400, ["error"]),
        ([container("idle", [1])], True, 3400, []),
        ([container("idle", [1], Privileged=True)], False, 3400, []),
        ([container("idle", [1], running=False)], False, 3400, []),
        ([container("idle", [11])], False, 3400, []),
        ([container("taken-over", [1])], False, 3400, []),
        ([container("stopped-stack", [1], THEIRS)], False, 3400, []),
        ([container("idle", env=["ASCEND_VISIBLE_DEVICES=0-2,7"], Runtime="ascend")], False, 3400, ["error"]),
        ([container("idle", env=["ASCEND_VISIBLE_DEVICES=2-3"], Runtime="ascend")], False, 3400, []),
        ([container("idle", env=["ASCEND_VISIBLE_DEVICES=1"], Runtime="runc")], False, 3400, []),
        ([container("idle", [1]), container("own", [1], OURS)], False, 60000, ["warning"]),
        ([container("idle", [1]), container("own", [1], OURS)], False, 3400, ["error"]),
        ([container("idle", [1]), container("own", [1], OURS, Privileged=True)], False, 60000, ["error"]),
    ],
)
def test_who_may_keep_a_card(daemon, tool, others, privileged, used_mib, expected):
    tool("npu-smi", "echo 'Device-share Status            : False'")
    daemon.containers = others
    card = Card(1, "910B3", "OK", 65536, 65536 - used_mib, board=1, chip=0)
    found = kept_cards.check(host_with(privileged=privileged), [card], Holders("ours", ["taken-over"]))
    assert [one.level for one in found] == expected


def test_a_kept_card_holds_the_engine_back(tool, tmp_path):
    tool("npu-smi", "echo 'dcmi model initialized failed, because the device is used. ret is -8020'")
    assert "another container keeps" in readiness.prepare(
        Folder(tmp_path), "ascend", [3], None, False, ["cards-present"]
    )
    assert (
        readiness.prepare(Folder(tmp_path), "ascend", [3], None, False, ["cards-present", "cards-free"])
        is None
    )


@pytest.mark.parametrize("parts, expected", [(["driver", "reboot"], ["stack", "mount"]), (["reboot"], [])])
def test_who_is_in_the_installers_way(daemon, monkeypatch, parts, expected):
    monkeypatch.setattr(users, "opened", lambda nodes: ({}, True))
    daemon.containers = [
        container("own", ["_manager"], OURS),
        container("stack", ["_manager"], THEIRS),
        container("mount", Binds=["/dev/davinci_manager:/dev/davinci_manager"]),
        container("stopped", ["_manager"], running=False),
        container("unrelated"),
    ]
    found = AscendDriver().in_installers_way(host_with(platform="ascend"), parts)
    assert [one.split("`")[1] for one in found] == [f"docker stop {name}" for name in expected]


def test_a_change_starts_what_any_of_its_runs_stopped(daemon, tmp_path, monkeypatch, capsys):
    folder = Folder(tmp_path / "ours")
    folder.path.mkdir()
    daemon.containers = [
        container("waits-for-devices", labels=OURS, running=False, error="no such file"),
        container("stopped-by-hand", labels=OURS, running=False),
        container("starter", labels={starter.LABEL: str(folder.path)}),
        container("other-starter", labels={starter.LABEL: "/elsewhere"}),
        container("other", labels=THEIRS),
    ]
    own_containers.stop(folder, [])
    assert daemon.commands == [("stop", "starter"), ("stop", "waits-for-devices")]
    daemon.containers[2] = container("starter", labels={starter.LABEL: str(folder.path)}, running=False)
    own_containers.stop(folder, [])

    def start(_, name):
        if name == "waits-for-devices":
            raise Refusal("no such file")
        daemon.commands = [("start", name)]

    monkeypatch.setattr(docker, "docker", start)
    own_containers.start(folder)
    assert daemon.commands == [("start", "starter")]
    assert "waits-for-devices does not start yet" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words, expected",
    [("upgraded finished!", True), ("installed finished!", True), ("uninstalled successfully!", False)],
)
def test_the_installers_last_words(words, expected):
    assert AscendDriver().succeeded(2, f"[INFO]\033[32mDriver package {words} \033[0m") == expected


@pytest.mark.parametrize("index, expected", [(4, SuperNode(7, 4)), (1023, None)])
def test_a_servers_place_in_a_super_node(index, expected):
    fields = {"SDID": 16777216, "Super Pod Size": 384, "Super Pod ID": 7, "Server Index": index}
    text = "".join(f"\t{name:<30} : {value}\n" for name, value in fields.items())
    assert npu_smi.parse_super_node(text) == expected
