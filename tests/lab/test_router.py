"""Debian's real HAProxy and keepalived, brought up by a login that is not root. The tests run in order."""

import contextlib
import json
import ssl

import pytest

from lab.configs import replicas_config
from lab.deployment import eventually
from tests.lab.router_tools import request, session, start_echo
from tests.streams import streaming
from vllm_cluster.contract.router import Route

pytestmark = pytest.mark.lab

HEAD, WORKER, SHARED = "192.0.2.11", "192.0.2.12", "192.0.2.50"
KEY = "k'e\"y#$HOME%[src]\\x41,{}"
CHAT = "/v1/chat/completions"
TLS = {"certFile": "/home/ops/my cert #1.pem", "keyFile": "/home/ops/$key.pem"}
NAMES = ["org/a b", 'it\'s "x" # $HOME ${A} %[src] \\x41', "模型-é😀", "café", "-i", "}", "a\nbind :1"]


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    router = {"hosts": ["head", "worker"], "address": SHARED}
    # Faster tokens would only keep the processors busy.
    slow = {"env": {"LAB_TOKEN_SECONDS": 0.05}}
    # Longer than a socket's path may be.
    state_dir = "/home/ops/" + "long" * 25 + "/vllm-cluster"
    cluster = deploy_for_module(
        replicas_config(router=router, ssh={"user": "ops"}, stateDir=state_dir, serve=slow)
    )
    cluster.set_secret("apiKey", KEY)
    cluster.up()
    for port, status in ((9001, 200), (9002, 200), (9003, 401)):
        start_echo(cluster, port, status)
    return cluster


@pytest.fixture(scope="module")
def control(cluster):
    """Of the router that has the shared address."""
    with session(cluster, holder(cluster)) as call:
        yield call


@contextlib.contextmanager
def routes(control, *added):
    for route in added:
        assert control("set_route", route) is None
    yield
    for route in added:
        assert control("remove_route", route.group) is None


def holders(cluster, hosts=("head", "worker")):
    return [host for host in hosts if SHARED in cluster.lab.on(host, "ip -4 -o address").stdout]


def holder(cluster):
    (host,) = holders(cluster)
    return host


def folder(cluster):
    return cluster.stack_plan.routers[0].folder


def container(cluster, host, program):
    (name,) = [name for name in cluster.containers(host) if f".router-{program}-" in name]
    return name


def states(control):
    return {name: group["state"] for name, group in control("read")["groups"].items()}


def make_certificate(cluster, name):
    for host in ("head", "worker"):
        new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        cluster.lab.on(
            host, [*new, "-subj", f"/CN={name}", "-out", TLS["certFile"], "-keyout", TLS["keyFile"]]
        )
        cluster.lab.on(host, ["chown", "ops", *TLS.values()])


def test_every_router_and_the_shared_address_answer(cluster, control):
    assert cluster.outputs()["url"] == f"http://{SHARED}:8080/v1"
    assert cluster.ask()
    for address in (HEAD, WORKER):
        listed = request(cluster, "/v1/models", origin=f"http://{address}:8080").json
        assert [model["id"] for model in listed["data"]] == cluster.stack_plan.models
    seen = control("read")
    assert seen["running"] and seen["holdsAddress"]
    assert states(control) == {"cluster": "up", "second": "up"}


def test_a_key_is_needed_in_either_header_and_lies_in_no_open_file(cluster):
    def status(*headers):
        body = {"model": cluster.stack_plan.models[0], "prompt": "a", "max_tokens": 1}
        options = [word for header in headers for word in ("-H", header)]
        return request(cluster, "/v1/completions", body, *options, key=False).status

    assert status(f"authorization: bEARER {KEY}") == status(f"X-Api-Key: {KEY}") == 200
    assert status() == status(f"Authorization: Bearer {KEY}x") == status(f"x-api-key: {KEY[:-1]}") == 401
    assert request(cluster, "/v1/models", key=False).json["error"]["code"] == 401
    assert request(cluster, "/health", key=False).status == 200
    (file,) = cluster.files_holding("head", ["$HOME%[src]"], folder(cluster))
    assert cluster.lab.path("head", file).stat().st_mode & 0o777 == 0o600


def test_only_known_paths_reach_an_engine(cluster):
    body = {"model": cluster.stack_plan.models[0], "prompt": "a"}
    tricks = [
        "/v1/../invocations",
        "/v1/completions/../../invocations",
        "//invocations",
        "/v1/completions%2f..",
    ]
    for path in ["/invocations", "/metrics", "/sleep", "/v1/load_lora_adapter", *tricks]:
        assert "router does not serve" in request(cluster, path, body).json["error"]["message"], path
    assert request(cluster, CHAT).status == 405


def test_any_model_name_is_routed_however_the_client_writes_it(cluster, control):
    def port(body, *options):
        return request(cluster, CHAT, body, *options).json.get("port")

    with routes(control, Route("odd", NAMES, WORKER, 9001), Route("plain", ["org/a"], WORKER, 9002)):
        listed = [model["id"] for model in request(cluster, "/v1/models").json["data"]]
        assert listed == [*cluster.stack_plan.models, *NAMES, "org/a"]
        for name in NAMES:
            assert port({"model": name}) == port(json.dumps({"model": name}, ensure_ascii=False)) == 9001, (
                name
            )
        deep = json.loads("[" * 40 + "]" * 40)
        assert port({"tools": deep, "model": "org/a"}) == 9002
        assert port({"input": '"model": "-i"' * 50_000, "model": "org/a"}) == 9002
        assert port({"model": "org/a", "input": "x" * 3_000_000}) == 9002
        assert port(None, "-F", "model=org/a", "-F", "file=sound") == 9002
        for body in ({"model": "org"}, {"model": "ORG/A"}, {}, "not JSON"):
            answer = request(cluster, CHAT, body)
            assert (answer.status, answer.json["error"]["param"]) == (404, "model")


def test_a_replica_that_refuses_or_is_dead_fails_no_request(cluster, control):
    replicas = [Route(f"g{port}", ["echo"], WORKER, port) for port in (9001, 9003, 9004)]
    with routes(control, *replicas, Route("dead", ["gone"], WORKER, 9005)):
        for _ in range(6):
            seen = request(cluster, CHAT, {"model": "echo"}, "-H", "X-Vllm-Cluster-Probe: guess").json
            assert seen["port"] == 9001 and "x-vllm-cluster-probe" not in seen["headers"]
        assert request(cluster, CHAT, {"model": "gone"}).json["error"]["code"] == 503
        eventually(lambda: states(control)["dead"] == "down")


def test_reloads_cut_nothing_and_a_drain_waits_for_streams_from_before_them(cluster, control):
    with streaming(cluster, tokens=40) as outcomes:
        with routes(control, Route("extra", ["extra"], WORKER, 9001)):
            assert control("read")["groups"]["second"]["requests"]
            assert control("drain", ["second"], 120) == 0
        metrics = cluster.lab.run(["curl", "-s", f"http://{WORKER}:8000/metrics"]).stdout.splitlines()
        (running,) = [line for line in metrics if line.startswith("vllm:num_requests_running")]
        assert float(running.split()[-1]) == 0
        assert states(control)["second"] == "draining"
        assert control("put_back", ["second"]) is None
        eventually(lambda: control("read")["groups"]["second"]["requests"])
    assert {outcome["kind"] for outcome in outcomes} == {"whole"}


def test_a_drain_ends_with_its_session(cluster, control):
    with session(cluster, holder(cluster)) as other:
        other("drain", ["cluster", "second"], 0)
        assert set(states(control).values()) == {"draining"}
        assert request(cluster, CHAT, {"model": cluster.stack_plan.models[0]}).json["error"]["code"] == 503
        assert request(cluster, "/health").status == 503
    eventually(lambda: set(states(control).values()) == {"up"})
    assert cluster.ask()


def test_a_config_that_haproxy_refuses_is_never_loaded(cluster, control):
    file = cluster.lab.path(holder(cluster), f"{folder(cluster)}/config/haproxy.cfg")
    before = file.read_text()
    assert "does not accept the router's config" in control("set_route", Route("bad", ["bad"], WORKER, 99999))
    assert file.read_text() == before and "bad" not in states(control) and cluster.ask()


def test_a_new_image_and_key_cut_nothing(cluster):
    cluster.configure(router={"image": "haproxy:next", "balance": "conversation"})
    cluster.lab.load_image("worker", cluster.lab.build_router_image("haproxy:next"))
    cluster.set_secret("previousApiKey", KEY)
    before = holder(cluster)
    with streaming(cluster, clients=4, tokens=20) as outcomes:
        cluster.set_secret("apiKey", "second-key")
        cluster.up()
    assert {outcome["kind"] for outcome in outcomes} == {"whole"}
    assert cluster.ask() and holder(cluster) == before
    assert container(cluster, "head", "haproxy").endswith("-2")


def test_a_conversation_stays_on_one_replica(cluster, control):
    def ports(question):
        turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        later = [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "Why?"}]
        chats = [{"model": "echo", "messages": turns + later * count} for count in range(3)]
        return {request(cluster, CHAT, chat).json["port"] for chat in chats}

    with routes(control, *(Route(f"g{port}", ["echo"], WORKER, port) for port in (9001, 9002))):
        used = [ports(f"Question {number}") for number in range(8)]
    assert all(len(one) == 1 for one in used) and set().union(*used) == {9001, 9002}


def test_tls_is_checked_before_it_is_served(cluster):
    make_certificate(cluster, "first")
    cluster.lab.on("worker", ["cp", TLS["certFile"], TLS["keyFile"]])
    with cluster.configured(router={"tls": TLS}):
        said = cluster.up_fails()
    assert "worker: " in said and "are not a certificate and its key" in said and cluster.ask()
    make_certificate(cluster, "first")
    cluster.configure(router={"tls": TLS})
    cluster.up()
    assert cluster.stack_plan.url.startswith("https:") and cluster.ask()


def test_the_metrics_tell_of_each_group_and_of_the_certificates_end(cluster):
    def page(path):
        return request(cluster, path, origin=f"http://{HEAD}:9080", key=False)

    end = cluster.lab.on("head", ["openssl", "x509", "-in", TLS["certFile"], "-noout", "-enddate"]).stdout
    seconds = ssl.cert_time_to_seconds(end.strip().removeprefix("notAfter="))
    assert page("/certificate").text == f"vllm_cluster_certificate_expiry_timestamp_seconds {seconds}\n"
    assert 'server="second",state="UP"} 1' in page("/metrics").text
    assert page("/v1/models").status == 404


def test_up_repairs_drift(cluster):
    lab = cluster.lab
    make_certificate(cluster, "renewed")
    lab.on("head", ["docker", "rm", "--force", container(cluster, "head", "haproxy")])
    lab.on("worker", ["docker", "stop", container(cluster, "worker", "keepalived")])
    lab.on("worker", ["sed", "-i", "s/:8080/:8081/", f"{folder(cluster)}/config/haproxy.cfg"])
    said = cluster.up()
    assert "Drift:" in said and "certificate has been renewed" in said
    for address in (HEAD, WORKER, SHARED):
        assert "CN=renewed" in lab.run(["curl", "-skv", f"https://{address}:8080/health"], check=True).stderr
    assert "Change review" not in cluster.unchanged("--refresh")


def test_the_address_moves_when_its_holder_loses_power_and_no_drain_outlives_the_boot(cluster):
    lost = holder(cluster)
    (other,) = {"head", "worker"} - {lost}
    with session(cluster, lost) as call:
        call("drain", ["cluster"], 0)
        call("set_route", Route("extra", ["extra"], WORKER, 9001))
        cluster.lab.crash(lost)
    eventually(lambda: cluster.ask(seconds=2))
    assert holders(cluster, [other])
    cluster.lab.boot(lost)
    with session(cluster, lost) as call:
        eventually(lambda: states(call).get("cluster") == "up")
    assert holder(cluster) == other


def test_a_removed_router_leaves_nothing_behind(cluster):
    def leftovers(host):
        files = cluster.lab.on(host, f"ls -d {folder(cluster)}*", check=False).stdout.split()
        return files + [name for name in cluster.containers(host) if ".router" in name]

    leaving = holder(cluster)
    (staying,) = {"head", "worker"} - {leaving}
    cluster.configure(router={"hosts": [staying]})
    cluster.up()
    assert not leftovers(leaving)
    eventually(lambda: holders(cluster) == [staying] and cluster.ask())
    cluster.destroy()
    assert not leftovers(staying) and not holders(cluster)
