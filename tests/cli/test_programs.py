"""How the commands find a cluster that a user's own program made."""

import json

import pytest

from lab.configs import write_stack
from tests.support import quick_config
from vllm_cluster.cli import state
from vllm_cluster.cli.common import load_plan
from vllm_cluster.cli.forget import drop_host
from vllm_cluster.plan import cluster_id
from vllm_cluster.remote import HostError
from vllm_cluster.spec import SpecError

TOKEN = "vllm-cluster:index:Cluster"


def cluster(name, **outputs):
    outputs = {"config": json.dumps(quick_config(model={"name": name}))} | outputs
    return {"urn": f"urn:pulumi:dev::own::{TOKEN}::{name}", "type": TOKEN, "outputs": outputs}


@pytest.fixture
def resources(tmp_path, monkeypatch):
    """Of the stack dev, the only one that Pulumi knows."""
    resources = []

    def pulumi(project, *arguments):
        if arguments != ("stack", "export", "--stack", "dev"):
            raise HostError("no such stack")
        return json.dumps({"deployment": {"resources": resources}})

    (tmp_path / "Pulumi.yaml").write_text("name: own\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(state, "pulumi", pulumi)
    return resources


@pytest.mark.parametrize(
    "text", [None, "encryptionsalt: x\n", "config: {own:model: a, own:key: {secure: x}}"]
)
def test_the_only_cluster_is_found_whatever_the_programs_own_config(resources, tmp_path, text):
    resources.append(cluster("chat", apiKey={"ciphertext": "x"}))
    if text:
        (tmp_path / "Pulumi.dev.yaml").write_text(text)

    plan = load_plan("dev")

    assert plan.cluster == cluster_id("own", "dev", "chat") and plan.groups[0].head.launch.api_key


def test_one_of_several_is_chosen_by_name(resources):
    resources += [cluster("chat"), cluster("code")]

    assert load_plan("dev", "code").spec.model.name == "code"
    for name, problem in ((None, "several clusters"), ("chta", "no cluster `chta`")):
        with pytest.raises(SpecError, match=f"{problem}. Name one of chat, code"):
            load_plan("dev", name)


def test_a_stack_files_own_cluster_and_its_faults_come_first(resources, tmp_path):
    resources.append(cluster("chat"))
    write_stack(tmp_path, "dev", quick_config())
    assert load_plan("dev").cluster == cluster_id("own", "dev")
    assert load_plan("dev", "chat").spec.model.name == "chat"

    write_stack(tmp_path, "dev", quick_config(serve={"prot": 1}))
    with pytest.raises(SpecError, match="Did you mean `port`"):
        load_plan("dev")


def test_an_empty_or_unreadable_state_is_explained(resources):
    with pytest.raises(SpecError, match="Run `pulumi up` first"):
        load_plan("dev", "chat")
    with pytest.raises(SpecError, match=r"(?s)there is no Pulumi.other.yaml.*cannot be read: no such stack"):
        load_plan("other")


def test_forget_keeps_another_clusters_host_of_the_same_name():
    def host(name):
        own = {"type": "vllm-cluster:index:Host", "outputs": {"host": "head"}}
        return own | {"urn": f"urn:pulumi:dev::own::Host::{name}-head", "parent": cluster(name)["urn"]}

    assert drop_host({"resources": [host("chat"), host("code")]}, "head", [], "code") == [host("code")["urn"]]
