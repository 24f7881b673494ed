"""What `check` makes of several groups, and of ranks that could be groups. Hosts answer from a table."""

import json
from contextlib import nullcontext

import pytest
import yaml
from typer.testing import CliRunner

from lab.configs import emulated_config, replicas_config, stack_plan_of, write_stack
from tests.steps.fake import FakeHost
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.agent.preflight import image, model
from vllm_cluster.agent.router import checks as router_checks
from vllm_cluster.agent.weights import inspect
from vllm_cluster.cli import app, examination
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.preflight import ModelFolder
from vllm_cluster.remote import Fleet, HostError
from vllm_cluster.steps.checks import Report

DENSE, MOE = {"hidden_size": 64}, {"text_config": {"num_experts": 8}}
NO_ROUTER = {"router": None}


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check(
        config, *options, having=("head",), shape=DENSE, found=lambda host: [], routers=lambda host: []
    ):
        def host(target, *_):
            has = target.name in having
            answers = {
                image.recall: None,
                router_checks.inspect: routers(target),
                inspect.problems: [] if has else ["it does not exist"],
                model.read: ModelFolder(shape, None, [], 1, []) if has else HostError("cannot read it"),
            }
            return FakeHost(target, answers)

        def examine(asked, fleet, first):
            findings = [one for target in asked.hosts for one in found(target)]
            return Report(findings, {target.name: [] for target in asked.hosts})

        monkeypatch.setattr(examination, "Session", host)
        monkeypatch.setattr(examination, "reach", lambda hosts: nullcontext((Fleet(map(host, hosts)), {})))
        monkeypatch.setattr(examination, "examine", examine)
        argv = ["check", "--stack", str(write_stack(tmp_path, "test", config)), *options]
        text, as_json = (
            CliRunner().invoke(app, argv + more, catch_exceptions=False) for more in ([], ["--json"])
        )
        report = json.loads(as_json.stdout)
        assert text.exit_code == as_json.exit_code == (not report["ok"])
        return report

    return check


def found_in(report):
    return [(found["host"], found["check"], found["level"]) for found in report["findings"]]


@pytest.mark.parametrize(
    ("count", "parallel", "replicas"),
    [(2, {"data": 2}, 2), (2, {"data": 4}, 2), (4, {"data": 2, "pipeline": 2}, 2), (3, {"data": 3}, 3)],
)
def test_ranks_that_could_fail_apart_get_advice_that_makes_a_valid_stack(check, count, parallel, replicas):
    config = merge_patch(emulated_config(count), {"serve": {"parallel": parallel}})

    report = check(config)

    assert found_in(report) == [("head", "tied-ranks", "warning")] and report["ok"]
    message = report["findings"][0]["message"]
    data = int(message.split("set data to ")[1].split(",")[0])
    advised = merge_patch(
        config, yaml.safe_load(message.split("`")[1]) | {"serve": {"parallel": {"data": data}}}
    )
    groups = stack_plan_of(advised).groups
    assert (len(groups), groups[0].group, data * replicas) == (replicas, "cluster", parallel["data"])
    assert check(advised)["findings"] == []


@pytest.mark.parametrize(
    ("edit", "options", "outcome"),
    [
        ({"serve": {"parallel": {"data": 1, "pipeline": 2}}}, {}, "ok"),
        ({"serve": {"args": {"enable-expert-parallel": True}}}, {}, "ok"),
        ({}, {"shape": MOE}, "ok"),
        ({"checks": {"waive": ["tied-ranks"]}}, {}, "waived"),
        ({"model": {"source": {"repo": "a/b"}}}, {"having": ()}, None),
    ],
)
def test_ranks_that_need_each_other_or_may_do_so_get_no_warning(check, edit, options, outcome):
    report = check(merge_patch(emulated_config(), edit), **options)

    assert report["hosts"]["head"].get("tied-ranks") == outcome
    assert "warning" not in [level for _, _, level in found_in(report)]


@pytest.mark.parametrize("options", [[], ["--group", "second"]])
def test_a_model_that_only_another_group_has_is_no_fault(check, options):
    report = check(replicas_config(**NO_ROUTER), *options)

    assert report["findings"] == [] and report["hosts"]["worker"]["model-path"] == "ok"
    assert list(report["hosts"]) == (["worker"] if options else ["head", "worker"])


@pytest.mark.parametrize(
    ("edit", "having", "lacking"),
    [
        ({}, (), ["head", "worker"]),
        ({"model": {"fromHost": "worker"}}, ("head",), ["worker"]),
        ({"groups": {"second": {"model": {"path": "/other"}}}}, ("head",), ["worker"]),
        ({"groups": {"cluster": {"paused": True}}}, ("head",), ["worker"]),
    ],
)
def test_a_model_that_up_would_not_find_is_reported_once_for_each_host(check, edit, having, lacking):
    report = check(replicas_config(**edit, **NO_ROUTER), having=having)

    assert sorted(found_in(report)) == [(host, "model-path", "error") for host in lacking]


def test_groups_on_one_host_share_its_column_and_its_findings(check):
    groups = {"second": {"hosts": ["head", "worker"], "serve": {"port": 8001, "parallel": {"pipeline": 2}}}}

    def found(host):
        if host.name == "head":
            yield Finding("proxy", "a proxy is set", "warning", "head")
        if 8001 in host.ports.values():
            yield Finding("ports-free", "port 8001 is in use", host="head")

    report = check(replicas_config(groups=groups, **NO_ROUTER), found=found)

    messages = [one["message"] for one in report["findings"]]
    assert messages == ["a proxy is set", "in the group second, port 8001 is in use"]
    assert [report["hosts"]["head"][one] for one in ("proxy", "ports-free", "tcp")] == [
        "warning",
        "error",
        "ok",
    ]


def test_the_routers_are_checked_unless_one_group_is_named(check):
    router = {"hosts": ["head", "worker"], "tls": {"certFile": "/c.pem", "keyFile": "/k.pem"}}
    unreadable = [Finding("router-tls", "/c.pem cannot be read")]
    options = {"routers": lambda host: unreadable if host.name == "worker" else []}

    report = check(replicas_config(router=router), **options)

    assert found_in(report) == [("worker", "router-tls", "error")]
    assert report["hosts"]["head"]["router-tls"] == "ok" and "router-address" not in report["hosts"]["head"]
    assert check(replicas_config(router=router), "--group", "second", **options)["ok"]
    assert check(replicas_config(router=router, checks={"waive": ["router-tls"]}), **options)["ok"]


@pytest.mark.parametrize(("hosts", "level"), [(["head", "worker"], "warning"), (["worker"], "error")])
def test_a_paused_groups_router_may_be_down_if_another_answers(check, hosts, level):
    config = replicas_config(router={"hosts": hosts}, groups={"second": {"paused": True}})

    report = check(config, routers=lambda host: HostError("down") if host.name == "worker" else [])

    assert found_in(report) == [("worker", "ssh", level)]
    assert report["hosts"]["worker"]["docker"] == "skipped"
