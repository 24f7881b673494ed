"""Debian's real Prometheus and Alertmanager, brought up by a login that is not root. The tests run in order.

Grafana's container holds a placeholder.
"""

import time

import pytest

from lab.configs import hosts, replicas_config
from lab.deployment import eventually
from tests.deployment import faults
from tests.lab.monitoring_tools import MAIL_SERVER, WEBHOOK, Receiver, await_targets, containers_of, query
from tests.monitoring.panels import queries
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = pytest.mark.lab

HOST, ADDRESS = "worker2", "192.0.2.13"
AFTER = 6
EMAIL = {"server": MAIL_SERVER, "sender": "cluster@example.com", "to": "ops@example.com", "tls": False}
MONITORING = {"host": HOST, "interval": 2, "alerts": {"after": AFTER, "email": EMAIL}}
WITHOUT = replicas_config(ssh={"user": "ops"}, model={"name": 'it\'s "{{ .x }}" $HOME 模型😀'})
WITH = merge_patch(WITHOUT, {"hosts": hosts(3), "monitoring": MONITORING})
# Two supervisors, two engines, the router and Alertmanager.
TARGETS = 6


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    cluster = deploy_for_module(WITH)
    cluster.receiver = Receiver(cluster.lab)
    cluster.replace_config(WITHOUT)
    cluster.up()
    cluster.replace_config(WITH)
    cluster.set_secret("alertWebhook", WEBHOOK)
    cluster.set_secret("alertEmail", "night@example.com")
    cluster.said = cluster.up()
    await_targets(cluster, TARGETS)
    cluster.began = time.time()
    return cluster


def starts(cluster):
    return [len(cluster.starts(host)) for host in ("head", "worker")]


def folder(cluster):
    return cluster.stack_plan.monitoring.folder


def fired_since(cluster, moment):
    firing = f'max_over_time(ALERTS{{alertstate="firing"}}[{int(time.time() - moment)}s])'
    return [one["metric"] for one in query(cluster, firing)]


def test_turning_it_on_restarts_nothing_and_opens_only_grafana(cluster):
    outputs = cluster.outputs()

    assert f"monitoring: new on {HOST}, at http://{ADDRESS}:3000" in cluster.said
    assert "Restarts nothing." in cluster.said and starts(cluster) == [1, 1]
    assert (outputs["grafana"], outputs["prometheusUrl"]) == (
        f"http://{ADDRESS}:3000",
        "http://127.0.0.1:9090",
    )
    listening = {line.split()[4] for line in cluster.lab.on(HOST, "ss -Hlntu").stdout.splitlines()}
    assert {one for one in listening if not one.endswith(":22")} == {
        "0.0.0.0:3000",
        "127.0.0.1:9090",
        "127.0.0.1:9093",
    }
    assert {one["metric"]["model"] for one in query(cluster, "vllm_cluster:group_up")} == {
        WITH["model"]["name"]
    }
    cluster.unchanged("--refresh")


def test_secrets_are_only_where_they_are_needed(cluster):
    password = cluster.outputs()["grafanaPassword"]
    secrets = [password, WEBHOOK, "night@example.com"]
    inspected = cluster.lab.on(HOST, ["docker", "inspect", *containers_of(cluster, HOST).values()]).stdout
    everywhere = cluster.said + inspected + cluster.pulumi("stack", "export")

    assert len(password) >= 32 and [one for one in secrets if one in everywhere] == []
    assert cluster.lab.path(HOST, f"{folder(cluster)}/grafana/data/database/admin").read_text() == password
    holding = cluster.files_holding(HOST, secrets, folder(cluster))
    assert len(holding) == 3
    as_other = ["setpriv", "--reuid", "1234", "--regid", "1234", "--clear-groups", "cat", *holding]
    assert cluster.lab.on(HOST, as_other, check=False).stdout == ""


def test_a_rolling_update_and_a_stop_fire_nothing_and_history_survives(cluster):
    before = containers_of(cluster, HOST)
    cluster.configure(serve={"env": {"LAB_START_SECONDS": 2 * AFTER}}, monitoring={"historyGib": 2})
    said = cluster.up()
    assert cluster.cli("stop", "--group", "second").returncode == 0
    time.sleep(2 * AFTER)
    assert cluster.cli("start", "--group", "second").returncode == 0

    assert "monitoring.historyGib: 10 -> 2" in said and starts(cluster) == [2, 3]
    assert {name for name, _ in containers_of(cluster, HOST).items() - before.items()} == {"prometheus"}
    assert query(cluster, "up", at=cluster.began)
    was_down = query(cluster, "count_over_time((vllm_cluster:group_up == 0)[30m:1s])")
    assert [int(one["value"][1]) > AFTER for one in was_down] == [True, True]
    assert fired_since(cluster, cluster.began) == [] and cluster.receiver.messages("alerts") == []


def test_a_lost_host_is_told_of_and_so_is_its_return(cluster):
    # A host that was last seen in a change has two minutes more.
    eventually(lambda: not query(cluster, "vllm_cluster:changing == 1"))
    cluster.lab.crash("worker")

    absent = cluster.receiver.await_alert("firing", "HostAbsent", "worker")
    cluster.receiver.await_alert("firing", "ReplicaLost", "worker")
    assert f"`vllm-cluster status --group second --stack {cluster.stack}`" in absent["annotations"]["next"]
    assert WEBHOOK.endswith(cluster.receiver.messages("alerts")[0]["path"])
    mail = eventually(lambda: cluster.receiver.messages("to"))[0]
    assert mail["to"] == ["ops@example.com", "night@example.com"] and "worker" in mail["text"]
    shown = cluster.cli("status", "--group", "cluster").stdout
    assert "Alerts: 2 firing" in shown and "HostAbsent: worker is absent from the group second." in shown

    cluster.lab.boot("worker")

    for name in ("HostAbsent", "ReplicaLost"):
        cluster.receiver.await_alert("resolved", name, "worker")
    assert cluster.status()["alerts"] == []


def test_the_service_changes_while_monitorings_host_is_down_and_up_then_repairs_it(cluster):
    password, before = cluster.outputs()["grafanaPassword"], starts(cluster)
    lab, ids = cluster.lab, containers_of(cluster, HOST)
    lab.on(HOST, ["docker", "rm", "--force", ids["grafana"]])
    lab.on(HOST, ["sed", "-i", "s/HostAbsent/Edited/", f"{folder(cluster)}/prometheus/config/rules.yml"])
    lab.crash(HOST)
    cluster.configure(serve={"env": {"LAB_START_SECONDS": 0.2}})

    said = cluster.up()

    assert "monitoring is left as it is" in said and starts(cluster) == [count + 1 for count in before]
    state = cluster.pulumi("stack", "export")
    assert password not in state and WEBHOOK not in state
    lab.boot(HOST)
    said = cluster.up()
    assert "Drift: monitoring: worker2: prometheus/config/rules.yml is not as it should be" in said
    assert (
        containers_of(cluster, HOST).keys() == ids.keys() and cluster.outputs()["grafanaPassword"] == password
    )
    assert "HostAbsent" in lab.on(HOST, "curl -sS http://127.0.0.1:9090/api/v1/rules").stdout
    await_targets(cluster, TARGETS)


@pytest.mark.long
def test_the_panels_of_routers_and_hosts_have_data(cluster):
    assert cluster.ask()
    wanted = {
        "Groups",
        "Routers",
        "Answers of the routers",
        "Hosts",
        "Free disk",
        "Restarts in the hour before",
    }
    found = {title: query(cluster, text) for title, text in queries(cluster.stack_plan.cluster)}

    assert [title for title in wanted if not found[title]] == []


@pytest.mark.long
def test_a_paused_group_is_not_watched_and_its_host_may_go_down(cluster):
    began = time.time()
    with cluster.configured(groups={"second": {"paused": True}}):
        cluster.up()
        cluster.lab.crash("worker")
        await_targets(cluster, TARGETS - 2)
        time.sleep(2 * AFTER)
        cluster.lab.boot("worker")
    cluster.up()
    await_targets(cluster, TARGETS)

    assert fired_since(cluster, began) == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"grafanaImage": "grafana/other:1", "archive": "/none.tar"},
            "monitoring.archive: no host has /none.tar",
        ),
        ({"ports": {"grafana": 22}}, "port 22 is in use"),
        ({"alerts": {"email": {"user": "me"}}}, "smtpPassword go together"),
    ],
)
def test_a_fault_of_monitoring_is_a_warning_and_leaves_it_running(cluster, change, words):
    before = containers_of(cluster, HOST)
    with cluster.configured(monitoring=change):
        said = cluster.up()

    assert "monitoring was not changed" in said and words in said
    assert containers_of(cluster, HOST) == before
    assert "warning: monitoring" not in cluster.up()
    await_targets(cluster, TARGETS)
    cluster.unchanged()


@pytest.mark.long
def test_it_is_rebuilt_after_its_folder_is_lost_and_opens_to_the_network_when_told(cluster):
    cluster.lab.on(HOST, ["rm", "-rf", folder(cluster)])
    cluster.configure(monitoring={"expose": True})

    cluster.up()

    outputs = cluster.outputs()
    cluster.lab.run(["curl", "-sf", f"{outputs['prometheusUrl']}/-/healthy"], check=True)
    in_use = cluster.lab.path(HOST, f"{folder(cluster)}/grafana/data/database/admin").read_text()
    assert in_use == outputs["grafanaPassword"]


@pytest.mark.long
def test_it_moves_away_from_a_host_that_is_down_and_cleans_that_later(cluster):
    cluster.lab.load_monitoring_images({"host": "head"})
    with cluster.configured(hosts=hosts(2), monitoring={"host": "head"}):
        with faults(cluster, f"{HOST} docker-stopped"):
            said = cluster.up()
        assert "monitoring: moves" in said and f"vllm-cluster forget {HOST}" in said
        await_targets(cluster, TARGETS)
        cluster.up()
        assert containers_of(cluster, HOST) == {}
    cluster.up()
    assert containers_of(cluster, "head") == {} and len(containers_of(cluster, HOST)) == 3


def test_turning_it_off_restarts_nothing_and_leaves_nothing(cluster):
    before = starts(cluster)
    cluster.configure(hosts=hosts(2), monitoring=None)

    said = cluster.up()

    assert f"monitoring: removed from {HOST}, with its history." in said and starts(cluster) == before
    assert cluster.containers(HOST) == [] and not cluster.lab.path(HOST, "/home/ops/.vllm-cluster").exists()
    assert not {"grafana", "prometheusUrl", "grafanaPassword"} & cluster.outputs().keys()
