"""`status` and `diagnose` on a cluster that is still changing."""

import json
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from tests.support import ROOT
from vllm_cluster.cli import app, diagnose, status

STACK = ["--stack", str(ROOT / "Pulumi.h800.yaml")]
LOADING = "Loading safetensors checkpoint shards:  43% Completed | 6/14 [00:09<00:12,  1.5s/it]\n"
GAVE_UP = "[vllm-cluster] the start made no progress for 600 s\n"
FAILED = {"phase": "down", "last_error": {"time": "2026-01-01T00:00:00Z", "reason": "too slow", "run": "1"}}


@pytest.mark.parametrize(
    ("group", "log", "stalled"),
    [
        ({"phase": "starting"}, LOADING, False),
        ({"phase": "starting"}, LOADING + GAVE_UP, True),
        (FAILED, LOADING, True),
    ],
)
def test_a_load_in_progress_has_not_stalled(monkeypatch, group, log, stalled):
    fleet = Mock(**{"head.call.return_value": {"group": group}})
    monkeypatch.setattr(diagnose, "reachable", lambda plan: nullcontext((fleet, {})))
    monkeypatch.setattr(diagnose, "logs_of_run", lambda fleet, run: {"head": log})

    done = CliRunner().invoke(app, ["diagnose", *STACK], catch_exceptions=False)

    assert (done.exit_code, "stalled-shard-load" in done.stdout) == (int(stalled), stalled)


def test_watching_as_json_prints_one_object_a_line(monkeypatch):
    monkeypatch.setattr(status, "time", Mock(**{"sleep.side_effect": [None, KeyboardInterrupt]}))

    done = CliRunner().invoke(app, ["status", *STACK, "--json", "--watch"])

    assert [json.loads(line)["phase"] for line in done.stdout.splitlines()] == ["unreachable"] * 2
