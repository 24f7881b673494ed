"""The shipped split stack on emulated engines, behind real HAProxy and real smg. The tests run in order."""

from collections import Counter

import pytest

from lab.configs import stack_config
from lab.deployment import eventually
from tests.deployment import faults
from tests.lab.router_tools import request, session
from tests.streams import streaming
from vllm_cluster.agent.engine.api import parse_metrics, total
from vllm_cluster.agent.router.render_split import PAIRING_HEADER

pytestmark = pytest.mark.lab

CLIENTS = 32
KEY = "sk-split-0123456789"
PREFILLS, DECODERS = ("prefill-a", "prefill-b"), ("decode-a", "decode-b")
MIXED = "compatibility hash mismatch"
SMG = "http://127.0.0.1:7400"


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    quick = {"LAB_START_SECONDS": 0.3, "LAB_TOKEN_SECONDS": 0.2}
    cluster = deploy_for_module(stack_config("prefill-decode", serve={"env": quick}))
    cluster.set_secret("apiKey", KEY)
    cluster.first_up = cluster.up()
    return cluster


def counted(cluster, name, groups=DECODERS):
    pages = [
        cluster.lab.run(["curl", "-s", f"{cluster.stack_plan.group(one).origin}/metrics"]) for one in groups
    ]
    return sum(total(parse_metrics(page.stdout), name) for page in pages)


def transfers_for(cluster, path="/v1/chat/completions", **body):
    """Of one request, which must be answered."""
    before = counted(cluster, "nixl_bytes_transferred_count")
    body = body or {"messages": [{"role": "user", "content": "Hello"}]}
    answer = request(cluster, path, {"model": "qwen3", "max_tokens": 1, **body})
    assert answer.status == 200 and answer.json["choices"], answer
    return counted(cluster, "nixl_bytes_transferred_count") - before


def logged(cluster, text):
    """How often, by the decoders, in all their runs."""
    heads = [cluster.stack_plan.group(name).head for name in DECODERS]
    logs = [cluster.lab.path(head.name, f"{head.folder}/logs/engine.log").read_text() for head in heads]
    return sum(log.count(text) for log in logs)


def under_load(cluster, act):
    with streaming(cluster, CLIENTS, tokens=4) as outcomes:
        printed = act()
    kinds = Counter(outcome["kind"] for outcome in outcomes)
    assert set(kinds) == {"whole"}, (kinds, [one for one in outcomes if one["kind"] != "whole"][:3], printed)
    return printed


def load_image(cluster, version):
    name = f"vllm/vllm-openai:v{version}"
    cluster.lab.load_image("a", cluster.lab.build_image(name))
    return {"image": name}


def smg_container(cluster):
    (name,) = [name for name in cluster.containers("a") if ".router-smg" in name]
    return name


def test_up_proves_each_pair_and_requests_are_split(cluster):
    for prefill in PREFILLS:
        assert all(f"KV moves from {prefill} to {decode}" in cluster.first_up for decode in DECODERS)
    assert transfers_for(cluster) == transfers_for(cluster, "/v1/completions", prompt="Hello") == 1
    for prompt in ([1, 2, 3], ["a", "b"]):
        assert transfers_for(cluster, "/v1/completions", prompt=prompt) == 0
    (router,) = cluster.status()["routers"]
    assert {name: one["state"] for name, one in router["groups"].items()} == dict.fromkeys(
        PREFILLS + DECODERS, "up"
    )
    assert router["smg"] == {"qwen3": "up"}


def test_smg_is_on_loopback_has_no_key_and_lets_nobody_add_a_worker(cluster):
    lab = cluster.lab
    listening = [line.split()[3] for line in lab.on("a", "ss -Hltn").stdout.splitlines()]
    assert sorted(one for one in listening if ":740" in one) == [f"127.0.0.1:{7400 + n}" for n in range(5)]
    assert KEY not in lab.on("a", ["docker", "inspect", smg_container(cluster)]).stdout
    assert KEY not in lab.on("a", "ps -eww -o args").stdout
    status = ["curl", "-s", "-o", "/dev/null", "-w", "%{http_code}", "-H", "Content-Type: application/json"]
    assert lab.on("a", [*status, f"{SMG}/workers"]).stdout == "401"
    keyless = ["-H", f"{PAIRING_HEADER}: {cluster.stack_plan.routes[0].pairing}", f"{SMG}/v1/completions"]
    assert lab.on("a", [*status, *keyless, "-d", '{"model":"qwen3","prompt":"a"}']).stdout == "401"


def test_the_decoders_answer_alone_without_a_prefill_group(cluster):
    with session(cluster, "a") as control:
        assert control("drain", list(PREFILLS), 10) == 0
        assert transfers_for(cluster) == 0
        assert control("put_back", list(PREFILLS)) is None
    assert transfers_for(cluster) == 1


def test_a_new_image_fails_no_request_and_pairs_no_two_versions(cluster):
    cluster.configure(container=load_image(cluster, "0.18.1"))

    printed = under_load(cluster, cluster.up)

    assert "Downtime: none." in printed and "KV moves from prefill-b to decode-a" in printed
    assert logged(cluster, MIXED) == 0 and transfers_for(cluster) == 1


@pytest.mark.long
def test_a_failed_or_interrupted_image_change_pairs_no_two_versions(cluster):
    old_route = cluster.stack_plan.routes[0]
    broken = {"decode-a": {"serve": {"env": {"LAB_FAIL_START": "crash"}}}}
    with cluster.configured(container=load_image(cluster, "0.18.2"), groups=broken):
        assert "Rolled back" in under_load(cluster, cluster.up_fails)
    assert [transfers_for(cluster) for _ in range(6)] == [1] * 6
    # What an `up` leaves that is killed between a group's start and its new route.
    with session(cluster, "a") as control:
        assert control("set_route", old_route) is None
        assert [transfers_for(cluster) for _ in range(6)] == [1] * 6
        assert control("read")["groups"]["prefill-a"]["state"] == "down"

    under_load(cluster, cluster.up)

    assert logged(cluster, MIXED) == 0
    cluster.unchanged()


@pytest.mark.long
def test_a_new_flag_key_and_smg_image_fail_no_request(cluster):
    cluster.lab.load_image("a", cluster.lab.build_router_image("smg:next"))
    cluster.configure(serve={"args": {"max-num-seqs": 48}}, router={"smgImage": "smg:next"})
    cluster.set_secret("previousApiKey", KEY)

    def rotate():
        cluster.set_secret("apiKey", "sk-next-0123456789")
        return cluster.up()

    assert "Downtime: none." in under_load(cluster, rotate)
    assert transfers_for(cluster) == 1 and smg_container(cluster).endswith("-2")


@pytest.mark.long
def test_killed_prefill_groups_fail_no_request(cluster):
    def kill():
        before = len(cluster.starts("a")) + len(cluster.starts("b"))
        for host in "ab":
            cluster.lab.on(host, ["kill", "-9", *cluster.pids(host, "kv_producer")])
        eventually(lambda: len(cluster.starts("a")) + len(cluster.starts("b")) == before + 2)
        eventually(
            lambda: {one["state"] for one in cluster.status()["routers"][0]["groups"].values()} == {"up"}
        )

    under_load(cluster, kill)
    assert transfers_for(cluster) == 1


@pytest.mark.long
def test_the_split_comes_back_after_a_power_cut(cluster):
    cluster.power_cycle("a")
    eventually(lambda: cluster.cli("status").returncode == 0, 180, every=1)
    eventually(lambda: transfers_for(cluster) == 1)


def test_a_lost_smg_is_drift_and_a_closed_port_fails_the_probe_until_it_is_opened(cluster):
    cluster.lab.on("a", ["docker", "rm", "--force", smg_container(cluster)])
    assert transfers_for(cluster) == 0
    status = cluster.cli("status")
    assert status.returncode == 1 and "smg does not answer" in status.stdout

    with faults(cluster, "b closed-port 5600"):
        said = " ".join(cluster.up_fails().split())

    assert "Drift: router:" in said
    assert "KV does not move from prefill-b to decode-a: the transfer failed" in said
    assert "reach 192.0.2.12:5600" in said and logged(cluster, "handshake_setup_failed")
    assert transfers_for(cluster) == 1
    assert "KV moves from prefill-b to decode-a" in cluster.up()


@pytest.mark.long
def test_a_refresh_finds_nothing_and_destroy_leaves_nothing(cluster):
    cluster.unchanged("--refresh")
    cluster.destroy()
    for host in "ab":
        assert not cluster.containers(host) and not cluster.lab.path(host, "/var/lib/vllm-cluster").exists()
