"""What `check` makes of several groups, and of ranks that could be groups. Hosts answer from a table."""

import json

import pytest
import yaml
from typer.testing import CliRunner

from lab.configs import emulated_config, replicas_config, stack_plan_of, write_stack
from tests.steps.fake import FakeHost
from vllm_cluster.agent.checks import daemon
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.agent.images import obtain, sources
from vllm_cluster.agent.preflight import image, model
from vllm_cluster.agent.router import checks as router_checks
from vllm_cluster.agent.weights import incoming, inspect, route
from vllm_cluster.cli import app
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.preflight import ModelFolder
from vllm_cluster.examination import fleets
from vllm_cluster.remote import HostError
from vllm_cluster.steps import checks
from vllm_cluster.steps.checks import Report

DENSE, MOE = {"hidden_size": 64}, {"text_config": {"num_experts": 8}}
NO_ROUTER = {"router": None}


@pytest.fixture
def check(tmp_path, monkeypatch):
    def check(
        config,
        *options,
        having=("head",),
        shape=DENSE,
        found=lambda host: [],
        routers=lambda host: [],
        answers=(),
    ):
        def host(target, *_):
            has = target.name in having
            usual = {
                sources.held: "identity",
                route.why_no_download: None,
                incoming.unwritable_place: None,
                image.recall: None,
                router_checks.inspect: routers(target),
                inspect.problems: [] if has else ["it does not exist"],
                model.read: ModelFolder(shape, None, [], 1, []) if has else HostError("cannot read it"),
            }
            return FakeHost(target, usual | dict(answers) | dict(answers).get(target.name, {}))

        def examine(asked, fleet, first):
            findings = [one for target in asked.hosts for one in found(target)]
            return Report(findings, {target.name: [] for target in asked.hosts})

        monkeypatch.setattr(fleets, "Session", host)
        monkeypatch.setattr(checks, "examine", examine)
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
    assert ("head", "tied-ranks", "warning") not in found_in(report)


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


NO_IMAGE, NO_ROUTE = {sources.held: None}, "dial tcp: i/o timeout"
OFFLINE, NO_ARCHIVE = NO_IMAGE | {sources.why_no_pull: NO_ROUTE}, NO_IMAGE | {obtain.has_archive: False}
ONE_RANK = merge_patch(emulated_config(), {"serve": {"parallel": {"data": 1, "pipeline": 2}}})


@pytest.mark.parametrize(
    ("container", "answers", "level", "words"),
    [
        ({}, {"worker": NO_IMAGE}, None, ""),
        ({}, {"worker": {sources.held: "another"}}, "error", "not the same image on head, worker"),
        ({}, OFFLINE, "error", f"none can pull it: {NO_ROUTE}"),
        ({}, OFFLINE | {"head": {sources.why_no_pull: None}}, "warning", "`up` pulls it"),
        ({}, OFFLINE | {"worker": {sources.why_no_pull: None}}, "warning", "`up` pulls it"),
        ({}, OFFLINE | {"worker": {sources.held: HostError("down")}}, "warning", "of the hosts that can say"),
        ({"archive": "/i.tar"}, NO_ARCHIVE, "error", "correct container.archive"),
        ({"archive": "/i.tar"}, NO_ARCHIVE | {"worker": {obtain.has_archive: True}}, "warning", "loads it"),
        ({"image": "abcdef012345"}, NO_IMAGE, "error", "an id cannot be pulled"),
    ],
)
def test_an_image_is_an_error_only_if_it_can_come_from_nowhere(check, container, answers, level, words):
    report = check(merge_patch(ONE_RANK, {"container": container}), answers=answers)

    assert found_in(report) == [(host, "image", level) for host in ("head", "worker") if level]
    assert all(words in found["message"] for found in report["findings"])
    assert report["hosts"]["worker"]["image"] == (level or "ok")


def test_a_routers_image_is_blamed_on_the_routers_keys(check):
    lacks_it = OFFLINE | {sources.held: lambda image: None if "haproxy" in image else "a"}

    [found] = check(replicas_config(), answers=lacks_it)["findings"]

    assert "Check router.image" in found["message"] and "set router.archive" in found["message"]


@pytest.mark.parametrize(
    ("having", "why", "level"),
    [(("worker",), NO_ROUTE, None), ((), None, "warning"), ((), NO_ROUTE, "error")],
)
def test_a_model_that_must_be_downloaded_needs_a_route(check, having, why, level):
    config = merge_patch(ONE_RANK, {"model": {"source": {"repo": "a/b"}}})

    report = check(config, having=having, answers={route.why_no_download: why})

    assert found_in(report) == [(host, "model-source", level) for host in ("head", "worker") if level]


def test_a_missing_model_is_blamed_on_the_key_that_names_its_path(check):
    config = replicas_config(3, **NO_ROUTER)
    config["hosts"][1]["modelPath"] = "/elsewhere"
    config["groups"]["group2"]["model"] = {"path": "/own"}

    messages = {found["host"]: found["message"] for found in check(config, having=())["findings"]}

    assert "correct model.path," in messages["head"] and "correct hosts[].modelPath," in messages["worker"]
    assert "correct groups.group2.model.path, or set groups.group2.model.source" in messages["worker2"]


def test_a_key_that_a_group_overrides_is_named_in_the_group(check):
    def found(host):
        keys = ["serve.port", "container.shmSize"]
        yield Finding("ports-free", "Change serve.port, or container.shmSize.", host=host.name, keys=keys)

    report = check(replicas_config(groups={"second": {"serve": {"port": 8001}}}, **NO_ROUTER), found=found)

    assert [one["message"] for one in report["findings"]] == [
        "Change serve.port, or container.shmSize.",
        "Change groups.second.serve.port, or container.shmSize.",
    ]
    assert list(report["findings"][0]) == ["check", "message", "level", "host"]


def test_a_files_name_is_not_taken_for_a_key(check):
    def found(host):
        yield Finding(
            "mounts", "model.safetensors is cut. See model.path.", host=host.name, keys=["model.path"]
        )

    config = replicas_config(groups={"second": {"model": {"path": "/own"}}}, **NO_ROUTER)

    messages = [one["message"] for one in check(config, found=found)["findings"]]

    assert "model.safetensors is cut. See groups.second.model.path." in messages


@pytest.mark.parametrize(("allow", "level"), [([], "error"), (["install"], "warning")])
def test_a_routers_host_may_get_docker_too(check, allow, level):
    report = check(
        replicas_config(docker={"allow": allow}),
        routers=lambda host: [Finding("docker", "not installed")],
        answers={daemon.check_plain_setup: [Finding("docker", "`up` installs it", "warning")]},
    )

    assert found_in(report) == [("head", "docker", level)]


def test_an_image_that_no_docker_can_be_asked_for_is_not_called_ok(check):
    report = check(ONE_RANK, answers={sources.held: HostError("Docker is stopped")})

    assert [own["image"] for own in report["hosts"].values()] == ["skipped", "skipped"]


def test_what_monitoring_lacks_is_reported_as_warnings(check):
    def held(image):
        return None if "grafana" in image else "a"

    answers = {"worker": OFFLINE | {sources.held: held, daemon.unusable: "Docker is stopped"}}
    config = replicas_config(groups={"second": None}, monitoring={"host": "worker"})

    report = check(config, answers=answers)

    assert found_in(report) == [("worker", "docker", "warning"), ("worker", "image", "warning")]
    assert "monitoring.grafanaImage" in report["findings"][1]["message"] and report["ok"]


@pytest.mark.parametrize(
    ("having", "source", "expected"),
    [
        (("head", "worker"), None, []),
        (("head",), None, [("worker", "error")]),
        ((), {"repo": "a/b"}, [("head", "error"), ("worker", "warning")]),
    ],
)
def test_a_host_that_must_be_given_the_model_must_be_able_to_store_it(check, having, source, expected):
    config = merge_patch(ONE_RANK, {"model": {"source": source}})

    report = check(config, having=having, answers={incoming.unwritable_place: "/models"})

    assert [(host, level) for host, one, level in found_in(report) if one == "model-folder"] == expected
