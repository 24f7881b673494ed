"""The `monitoring` key without a lab: its rules, what it watches, its files, its review and its resources."""

import json
import subprocess

import pytest
import yaml
from typer.testing import CliRunner

from components import Cluster
from lab.configs import emulated_config, hosts, replicas_config, stack_plan_of, write_stack
from tests.components import engine
from tests.components.test_groups import waits_for
from tests.monitoring import promtool
from tests.review.test_groups import runs
from tests.spec.test_groups import faults
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.cli import app
from vllm_cluster.cli.kit_images import wanted_images
from vllm_cluster.contract.monitoring import Secrets
from vllm_cluster.monitoring.files import files_of
from vllm_cluster.plan.monitoring import config_request, settings
from vllm_cluster.review import deployed_of
from vllm_cluster.review.monitoring import monitored_of
from vllm_cluster.review.stack import GroupChange, StackRunning, review_stack
from vllm_cluster.spec import parse_spec
from vllm_cluster.spec.stack import config_of
from vllm_cluster.steps import monitoring_config

ON = {"monitoring": {"host": "head"}}
EMAIL = {"server": "smtp.example.com:587", "sender": "a@example.com"}


def watched(**keys):
    return {"monitoring": {"host": "head"} | keys}


@pytest.mark.parametrize(
    ("sections", "key", "words"),
    [
        (watched(host="other"), "monitoring.host", "Name one of head, worker"),
        (watched(ports={"grafana": 8000}), "monitoring.ports.grafana", "the group cluster has the port 8000"),
        (
            watched() | {"router": {"port": 8090}},
            "monitoring.ports.prometheus",
            "the router has the port 9090",
        ),
        (watched(ports={"grafana": 9090}), "monitoring.ports.prometheus", "monitoring.ports.grafana has"),
        (watched(interval=61), "monitoring.interval", "60"),
        (watched(alerts={"webhook": "example.com"}), "monitoring.alerts.webhook", "is not a URL"),
        (watched(alerts={"webhook": "http://a/{{.x}}"}), "monitoring.alerts.webhook", "is not a URL"),
        (watched(alerts={"webhook": "http://a:b@c/"}), "monitoring.alerts.webhook", "--secret alertWebhook"),
        (watched(alerts={"email": EMAIL | {"to": "{{.x}}@a"}}), "monitoring.alerts.email.to[0]", "address"),
        (
            watched(alerts={"email": EMAIL | {"password": "x"}}),
            "monitoring.alerts.email.password",
            "smtpPassword",
        ),
        (
            watched() | {"router": None, "groups": {"second": {"serve": {"host": "127.0.0.1"}}}},
            "groups.second.serve.host",
            "Prometheus on head cannot reach 127.0.0.1 on worker",
        ),
    ],
)
def test_a_fault_names_its_key(sections, key, words):
    assert words in faults(replicas_config(**sections))[key]


@pytest.mark.parametrize("base", [emulated_config(), replicas_config()], ids=["plain", "groups"])
def test_the_key_changes_no_group_and_survives_the_state(base):
    config = base | watched(historyGib=3, alerts={"email": EMAIL | {"to": "a@example.com, b@example.com"}})

    assert stack_plan_of(config).groups == stack_plan_of(base).groups
    assert parse_spec(config_of(parse_spec(config))) == parse_spec(config)


def test_the_targets_follow_the_stack():
    tls = {"certFile": "/cert", "keyFile": "/key"}
    groups = {"second": {"paused": True}, "group2": {"serve": {"tls": tls, "port": 8443}}}
    stack = stack_plan_of(replicas_config(3, groups=groups, serve={"metricsPort": 9500}, **ON))

    found = [(one.kind, one.address, one.tls) for one in settings(stack, []).watch.targets]

    assert found == [
        ("supervisor", "192.0.2.11:9500", False),
        ("engine", "192.0.2.11:8000", False),
        ("supervisor", "192.0.2.13:9500", False),
        ("engine", "192.0.2.13:8443", True),
        ("router", "192.0.2.11:9080", False),
        ("alertmanager", "127.0.0.1:9093", False),
    ]


@promtool.needed
def test_alertmanager_takes_any_password_as_text(tmp_path):
    password = "\"' {{ .x }} $HOME \\n # 模型😀"
    stack = stack_plan_of(emulated_config() | watched(alerts={"email": EMAIL | {"user": "me"}}))
    files = files_of(settings(stack, []), Secrets("https://a.example.com/?b=c", "d@example.com", password))
    (file := tmp_path / "alertmanager.yml").write_text(files["alertmanager"][file.name], encoding="utf-8")

    subprocess.run(["amtool", "check-config", file], check=True)

    assert yaml.safe_load(file.read_bytes())["receivers"][0]["email_configs"][0]["auth_password"] == password


@pytest.mark.parametrize(
    ("alerts", "variable", "value", "words"),
    [
        (
            {},
            monitoring_config.WEBHOOK_SECRET,
            "hooks.example.com/t0ken",
            "alertWebhook: this secret is not a URL",
        ),
        ({}, monitoring_config.EMAIL_SECRET, "t0ken@example.com", "needs a mail server"),
        ({"email": EMAIL}, monitoring_config.EMAIL_SECRET, "t0ken", "not a list of email addresses"),
        ({"email": EMAIL}, monitoring_config.SMTP_SECRET, "t0ken", "it needs `to`"),
        ({"email": EMAIL | {"to": "a@b"}}, monitoring_config.SMTP_SECRET, "t0ken", "go together"),
    ],
)
def test_a_wrong_secret_is_a_warning_that_does_not_repeat_it(
    alerts, variable, value, words, monkeypatch, capsys
):
    monkeypatch.setenv(variable, value)
    monkeypatch.delattr(monitoring_config, "connect")

    monitoring_config.run(config_request(stack_plan_of(emulated_config() | watched(alerts=alerts)), [], []))

    said = capsys.readouterr().out
    assert said.startswith("warning: ") and words in said and "t0ken" not in said


@promtool.needed
def test_a_sites_own_prometheus_takes_the_files_of_two_stacks(tmp_path):
    written = []
    for name in ("one", "two"):
        file = write_stack(tmp_path, name, replicas_config())
        done = CliRunner().invoke(app, ["monitoring", str(tmp_path / "out"), "--stack", str(file), "--json"])
        written.append(json.loads(done.stdout))
    jobs = [
        job
        for one in written
        for job in yaml.safe_load((tmp_path / one["scrape"]).read_text())["scrape_configs"]
    ]
    own = {"scrape_configs": jobs, "rule_files": ["out/*.rules.yml"]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(own))

    checked = subprocess.run(
        ["promtool", "check", "config", tmp_path / "prometheus.yml"], capture_output=True
    )

    assert checked.returncode == 0 and b"2 rule files found" in checked.stdout
    assert len(jobs) == 6 and "--stack two`" in (tmp_path / written[1]["rules"]).read_text()
    assert json.loads((tmp_path / written[0]["dashboard"]).read_text())["uid"] == "vllm-cluster"


def test_a_kit_has_the_images_that_a_stack_uses():
    stack = stack_plan_of(replicas_config(**watched(grafanaImage="own/grafana:1")))

    assert wanted_images(stack) == {
        "router": wanted_images(None)["router"][:1],
        "monitoring": ["own/grafana:1", *wanted_images(None)["monitoring"][1:]],
    }


@pytest.mark.parametrize(
    ("before", "after", "drift", "lines"),
    [
        ({}, ON, [], ["monitoring: new on head, at http://192.0.2.11:3000"]),
        (ON, {}, [], ["monitoring: removed from head, with its history."]),
        (ON, watched(expose=True), ["head: it differs"], ["monitoring.expose: false -> true"]),
        (ON, ON, ["head: it differs"], ["Drift: monitoring: head: it differs"]),
        (
            ON,
            watched(host="worker"),
            [],
            ["monitoring.host: head -> worker", "monitoring: moves, and starts with no history."],
        ),
    ],
)
def test_the_review_names_the_change_and_no_downtime(before, after, drift, lines):
    old, new = (stack_plan_of(emulated_config() | one) for one in (before, after))
    running, plan = runs(old.groups[0]), new.groups[0]
    state = StackRunning({"cluster": running}, monitoring=monitored_of(old), monitoring_drift=drift)

    text = review_stack(new, state, [GroupChange(plan, running, deployed_of(plan, {}, "agent"))])

    assert text.split("\n  ")[1:-1] == [*lines, "Restarts nothing. The containers stay.", "Downtime: none."]


def test_nothing_of_the_service_waits_for_monitoring_and_its_secrets_are_secret():
    config = merge_patch(replicas_config(), {"hosts": hosts(3), "monitoring": {"host": "worker2"}})

    recorded = engine.run(lambda: Cluster("chat", config, alert_webhook="https://a.example.com/t0ken"))

    own = {name for name in recorded.custom if name.startswith("chat.monitoring-")}
    assert all(not own & waits_for(recorded, name) for name in recorded.custom.keys() - own)
    step = "chat.monitoring-worker2-192.0.2.13-monitoring_config"
    assert {"chat.second-endpoint", "chat.router-router_verify"} <= waits_for(recorded, step)
    inputs = recorded.custom[step].inputs
    assert "t0ken" in str(engine.in_clear(inputs["environment"])) != str(inputs["environment"])
    assert json.loads(inputs["stdin"])["settings"]["watch"]["options"] == [
        "--stack",
        "test",
        "--cluster",
        "chat",
    ]
    assert recorded.result.outputs["grafana"] == "http://192.0.2.13:3000"
    assert "grafanaPassword" in recorded.result.live_outputs
