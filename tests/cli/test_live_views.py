"""`status`, `diagnose` and `bench`, on hosts that answer from a table."""

import json
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from tests.steps.fake import FakeHost
from tests.support import ROOT
from vllm_cluster.agent.accelerators import read_cards
from vllm_cluster.agent.engine.logs import of_run
from vllm_cluster.agent.host import memory
from vllm_cluster.agent.service import containers, control, endpoint, running
from vllm_cluster.agent.service.bench import measure
from vllm_cluster.cli import app, diagnose, service, status
from vllm_cluster.contract.cards import Card, Cards
from vllm_cluster.contract.service import Running
from vllm_cluster.contract.status import Failure, GroupStatus, Load, NodeStatus, Speed, Status
from vllm_cluster.remote import Fleet, HostError

STACK = ["--stack", str(ROOT / "Pulumi.h800.yaml")]
LOADING = "Loading safetensors checkpoint shards:  43% Completed | 6/14 [00:09<00:12,  1.5s/it]\n"
GAVE_UP = "[vllm-cluster] the start made no progress for 600 s\n"
FAILED = GroupStatus(phase="down", last_error=Failure("2026-01-01T00:00:00Z", "too slow", "1"))


@pytest.mark.parametrize(
    ("group", "log", "stalled"),
    [
        (GroupStatus(phase="starting"), LOADING, False),
        (GroupStatus(phase="starting"), LOADING + GAVE_UP, True),
        (FAILED, LOADING, True),
    ],
)
def test_a_load_in_progress_has_not_stalled(monkeypatch, group, log, stalled):
    fleet = Fleet([FakeHost("head", {control.status: Status(group=group), of_run: log})])
    monkeypatch.setattr(diagnose, "reach", lambda hosts: nullcontext((fleet, {})))

    done = CliRunner().invoke(app, ["diagnose", *STACK], catch_exceptions=False)

    assert (done.exit_code, "stalled-shard-load" in done.stdout) == (int(stalled), stalled)


def with_head_alone(monkeypatch, answers, head=None, holds=()):
    first, second = status.load_plan(STACK[1]).groups[0].nodes
    answers = answers | {running.read: Running(first.launch, head, holds, None)}

    def reach(hosts, _):
        return nullcontext((Fleet(FakeHost(host, answers) for host in hosts[:1]), {second.name: "no route"}))

    monkeypatch.setattr(service, "reach", reach)


def status_of(monkeypatch, head, cards, holds=()):
    answers = {
        running.disk_problem: None,
        running.answers: False,
        memory.read: {"MemTotal": 4096, "MemAvailable": 1024},
        read_cards: cards,
        endpoint.load: Load(1, 2, 3.5),
        endpoint.logs_prompts_unasked: False,
        of_run: LOADING,
    }
    with_head_alone(monkeypatch, answers, head, holds)
    text, as_json = (CliRunner().invoke(app, ["status", *STACK, *more]) for more in ([], ["--json"]))
    shown = json.loads(as_json.stdout)
    assert text.stdout.startswith(shown["phase"]) and "no route" in as_json.stdout
    assert text.exit_code == as_json.exit_code == (shown["phase"] != "serving")
    return shown


def test_the_fields_of_status_as_json(monkeypatch):
    group = GroupStatus(phase="serving", serving="a", active="a", restarts=1, last_error=FAILED.last_error)
    cards = Cards("570", [Card(number, "H800", "OK", 80, 20) for number in (0, 99)])

    shown = status_of(monkeypatch, Status("", NodeStatus(phase="running", revision="a"), group), cards)

    head, worker = shown.pop("nodes")
    assert (list(shown.pop("groups")), shown.pop("routers")) == (["cluster"], [])
    assert all(shown.pop(key) for key in ("url", "model", "wanted_revision"))
    assert shown == {
        "phase": "serving",
        "detail": "",
        "revision": "a",
        "restarts": 1,
        "last_error": {"time": "2026-01-01T00:00:00Z", "reason": "too slow", "run": "1"},
        "load": {"running": 1, "waiting": 2, "tokens_per_second": 3.5},
        "diagnosis": None,
        "logs_prompts_unasked": False,
        "needs_api_key": False,
        "rolled_back": False,
        "notes": [],
        "alerts": None,
    }
    assert list(head) == list(worker) == ["name", "role", "phase", "detail", "revision", "devices", "memory"]
    assert [(card["id"], card["free_mib"]) for card in head["devices"]] == [(0, 20)]
    assert (head["memory"], worker["memory"]) == ({"total_mib": 4096, "free_mib": 1024}, None)


@pytest.mark.parametrize(
    ("head", "phase", "causes"),
    [
        (None, "absent", None),
        (Status(node=NodeStatus(held="stop"), group=GroupStatus()), "stopped", None),
        (Status(node=NodeStatus(held="driver")), "held", None),
        (Status(node=NodeStatus(phase="silent"), silence="it is frozen"), "silent", None),
        (Status(group=FAILED), "down", ["stalled-shard-load"]),
        (Status(group=replace(FAILED, served_at="2025-12-31T23:00:00Z")), "down", ["stalled-shard-load"]),
        (Status(group=replace(FAILED, phase="waiting", served_at="2026-01-01T00:01:00Z")), "waiting", None),
    ],
)
def test_the_phase_of_a_service_that_does_not_serve(monkeypatch, head, phase, causes):
    holds = [head.node.held] if head and head.node.held else []
    shown = status_of(monkeypatch, head, HostError("the driver is broken"), holds)

    assert (shown["phase"], shown["load"]) == (phase, None)
    assert (shown["diagnosis"] and [found["id"] for found in shown["diagnosis"]["findings"]]) == causes


def test_the_fields_of_bench_as_json(monkeypatch):
    with_head_alone(monkeypatch, {containers.in_use: "c", measure: Speed("vllm-cluster", 12.5, 300.0)})

    done = CliRunner().invoke(app, ["bench", *STACK, "--concurrency", "2", "--json"])

    asked = {"concurrency": 2, "requests": 8, "input_tokens": 256, "output_tokens": 128}
    measured = {"tool": "vllm-cluster", "first_token_ms": 12.5, "tokens_per_second": 300.0}
    assert json.loads(done.stdout) == [asked | measured]


def test_watching_as_json_prints_one_object_a_line(monkeypatch):
    monkeypatch.setattr(status, "time", Mock(**{"sleep.side_effect": [None, KeyboardInterrupt]}))

    done = CliRunner().invoke(app, ["status", *STACK, "--json", "--watch"])

    assert [json.loads(line)["phase"] for line in done.stdout.splitlines()] == ["unreachable"] * 2
