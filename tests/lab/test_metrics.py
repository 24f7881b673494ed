"""The supervisors' metrics tell a fault from a planned change, and outlive the engine."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.configs import stack_config
from lab.deployment import eventually
from tests.deployment import faults
from tests.scraping import page_of, parse, promtool_complaints, scrape
from vllm_cluster.contract import metrics
from vllm_cluster.plan.metrics import port_of

pytestmark = pytest.mark.lab

TLS = {"certFile": "/etc/cert.pem", "keyFile": "/etc/key.pem"}
DAYS = 9


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    serve = {"tls": TLS, "timeouts": {"probe": 1}, "restartBudget": 2, "env": {"LAB_START_SECONDS": 0.3}}
    config = stack_config("ascend", serve=serve | {"parallel": {"tensor": 2}}, checks={"waive": ["memory"]})
    for host in config["hosts"]:
        host["devices"] = [4, 5]
    cluster = deploy_for_module(config)
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-out", TLS["certFile"], "-keyout", TLS["keyFile"]]
    cluster.lab.on("head", [*new, "-subj", "/CN=head", "-days", str(DAYS), *files])
    cluster.up()
    return cluster


def shows(cluster, wanted, host="head"):
    """Waits for these samples, and returns all."""

    def found():
        seen = scrape(cluster, host)
        return seen if wanted.items() <= seen.items() else None

    return eventually(found, explain=lambda: page_of(cluster, host))


def failure_in(seen):
    return [name.partition("{")[2][:-1] for name in seen if name.startswith("last_failure")]


@contextlib.contextmanager
def never_like_a_fault(cluster):
    going, pages = [True], []

    def watch():
        while going and len(pages) < 1000:
            pages.append(scrape(cluster))
            time.sleep(0.1)

    restarts = scrape(cluster)["restarts_total"]
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            going.clear()
    watching.result()
    down = [page for page in pages if page.get("serving") == 0]
    assert down
    assert [page for page in down if not any(page[name] for name in page if "planned" in name)] == []
    assert scrape(cluster)["restarts_total"] == restarts


def test_a_healthy_group_has_every_metric_but_that_of_a_failure(cluster):
    healthy = {'card_healthy{card="5"}': 1, 'link_up{link="npu4"}': 1, 'node_phase{phase="running"}': 1}
    worker = shows(cluster, healthy, "worker")
    head = shows(cluster, healthy | {"serving": 1, 'member_present{member="worker"}': 1, "failed_starts": 0})

    page = page_of(cluster, "head")
    assert promtool_complaints(page) == ""
    lacking = [one for one in metrics.ALL if f"# TYPE {one.name} {one.type}\n" not in page]
    # The lab's NICs are virtual, and so have no rate.
    assert lacking == [metrics.LINK_RATE, metrics.LAST_FAILURE]
    assert head[f'revision_info{{revision="{cluster.plan.revision}"}}'] == 1
    assert head['card_memory_size_bytes{card="4"}'] == 64 * 2**30
    assert round((head["certificate_expiry_timestamp_seconds"] - time.time()) / 86400) == DAYS
    assert "serving" not in worker and 'card_healthy{card="0"}' not in worker


def test_a_broken_card_and_a_link_that_is_down_show_on_their_host(cluster):
    with faults(cluster, "worker card-alarm 5", "worker link-down 4"):
        seen = shows(cluster, {'card_healthy{card="5"}': 0, 'link_up{link="npu4"}': 0}, "worker")
    assert seen['card_healthy{card="4"}'] == seen['link_up{link="npu5"}'] == 1
    with faults(cluster, "worker garbled-smi"):
        shows(cluster, {"cards_readable": 0}, "worker")


def test_a_restart_has_the_cause_that_the_worker_found_in_its_log(cluster):
    starts, restarts = len(cluster.starts()), scrape(cluster)["restarts_total"]
    engine = cluster.pids("worker", "vllm serve")[0]
    error = "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB"
    cluster.lab.on("worker", f"echo '{error}' >/proc/{engine}/fd/1; kill -9 {engine}")

    wanted = ['cause="npu-out-of-memory",member="worker"']
    eventually(lambda: failure_in(scrape(cluster)) == wanted, explain=lambda: page_of(cluster, "head"))
    cluster.await_serving(starts + 1)
    assert scrape(cluster)["restarts_total"] == restarts + 1


def test_a_lost_host_is_absent_and_its_broken_card_shows_while_it_blocks_the_start(cluster):
    starts = len(cluster.starts())
    with faults(cluster, "worker card-alarm 4"):
        cluster.lab.fault("worker", "docker-stopped")
        seen = shows(cluster, {'member_present{member="worker"}': 0, 'group_phase{phase="waiting"}': 1})
        assert not any(seen[name] for name in seen if name.startswith(("planned", "serving")))
        cluster.lab.mend("worker", "docker-stopped")
        shows(cluster, {'node_phase{phase="blocked"}': 1, 'card_healthy{card="4"}': 0}, "worker")
    cluster.await_serving(starts + 1)


def test_a_group_that_gave_up_says_so_and_a_restart_is_planned(cluster):
    with faults(cluster, "worker engine-fails"):
        cluster.kill_engine("worker")
        seen = shows(cluster, {'group_phase{phase="down"}': 1})
    assert (seen["failed_starts"], seen["restart_budget"], seen["serving"]) == (2, 2, 0)
    cluster.cli("restart", check=True)
    with never_like_a_fault(cluster):
        cluster.cli("restart", check=True)


def test_a_stop_is_planned_and_leaves_the_cards_alone(cluster):
    with never_like_a_fault(cluster):
        cluster.cli("stop", check=True)
        for host in ("head", "worker"):
            assert "cards_readable" not in shows(cluster, {'planned{reason="stop"}': 1}, host)
        assert scrape(cluster)['group_phase{phase="held"}'] == 1
        cluster.cli("start", check=True)


def test_a_rollback_shows_until_the_next_up(cluster):
    with cluster.configured(serve={"env": {"LAB_FAIL_START": "crash"}}):
        cluster.up_fails()
    shows(cluster, {"rollbacks_total": 1, "rolled_back": 1, "serving": 1, 'planned{reason="change"}': 0})

    cluster.up()
    shows(cluster, {"rollbacks_total": 1, "rolled_back": 0, "serving": 1})


@pytest.mark.long
def test_a_change_of_containers_is_planned(cluster):
    cluster.configure(container={"ulimits": {"nofile": 4096}})
    with never_like_a_fault(cluster):
        cluster.up()


def test_a_new_port_restarts_nothing_and_a_taken_one_is_waited_for(cluster):
    starts = len(cluster.starts())
    cluster.configure(serve={"metricsPort": 9555})
    assert port_of(cluster.plan, cluster.plan.head) == 9555
    cluster.lab.on("worker", "nc -lk 9555 </dev/null >/dev/null 2>&1 & echo $! >/run/squatter")

    cluster.up()

    assert parse(eventually(lambda: page_of(cluster, "head")))["serving"] == 1
    log = cluster.file("worker", "logs/engine.log")
    eventually(lambda: "no metrics on 0.0.0.0:9555 (Address already in use)" in log.read_text())
    cluster.lab.on("worker", "kill $(cat /run/squatter)")
    shows(cluster, {'node_phase{phase="running"}': 1}, "worker")
    assert len(cluster.starts()) == starts and cluster.every_rank_answers()
