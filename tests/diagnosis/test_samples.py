"""Public failure reports, real logs and published runbooks, where they lie beside the checkout."""

import json
from pathlib import Path

import pytest

from vllm_cluster.diagnosis import diagnose
from vllm_cluster.diagnosis.signatures import signatures

SHARED = Path(__file__).parents[3] / "shared"
if not (SHARED / "samples").is_dir():
    pytest.skip("../shared/samples is missing", allow_module_level=True)

REPORTS = [json.loads(line) for line in (SHARED / "samples/failures.jsonl").read_text().splitlines()]
MISSED = [json.loads(line) for line in (SHARED / "samples/failures-missed.jsonl").read_text().splitlines()]
LOGS = SHARED / "samples/logs"
SILENT = {
    "acs-hang",
    "flags-differ-across-nodes",
    "gid-index-drift",
    "hf-dangling-symlinks",
    "rdma-silent-socket",
    "spark-page-cache",
}


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report["id"])
def test_every_report_is_diagnosed_or_described(report):
    found = [finding.id for finding in diagnose({"": "\n".join(report["log"])}).findings]
    assert found == ([] if report["id"] in SILENT else [report["id"]])
    assert signatures()[report["id"]].confirmed == report["confirmed"]


@pytest.mark.parametrize("report", MISSED, ids=lambda report: report["id"])
def test_a_later_report_gets_its_decisive_line_and_its_cause(report):
    diagnosis = diagnose({"": "\n".join(report["log"])})
    (finding,) = diagnosis.findings
    assert report["decisive"] in diagnosis.excerpt
    assert any(word in f"{finding.cause} {finding.fix}".lower() for word in report["cause_words"])


@pytest.mark.parametrize("path", sorted(LOGS.glob("good-*")), ids=lambda path: path.stem)
def test_a_healthy_log_has_nothing_to_report(path):
    assert diagnose({"head": path.read_text()}).to_json() == {"findings": [], "excerpt": ""}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fail-ray-auth-token-h3", "ray-auth-token"),
        ("fail-nnodes-worker-killed-h1", "peer-lost"),
        ("fail-ray-worker-killed-h3", "worker-died"),
        ("fail-dp-worker-killed-h2", "dp-handshake-timeout"),
    ],
)
def test_a_real_failure_is_named_briefly(name, expected):
    diagnosis = diagnose({"head": (LOGS / f"{name}.log").read_text()})
    assert diagnosis.findings[0].id == expected
    assert diagnosis.findings[0].evidence in diagnosis.excerpt
    assert len(diagnosis.excerpt.splitlines()) <= 12
    assert not any(noise in diagnosis.excerpt for noise in ("\x1b", 'File "', "Traceback", "raise "))


@pytest.mark.parametrize(
    ("marker", "expected", "figures"),
    [
        ("Loading safetensors", "stalled-shard-load", "6 of 14"),
        ("Free memory on device", "device-memory-in-use", "12.03 of 60.96"),
    ],
)
def test_the_runbooks_failures(marker, expected, figures):
    lines = (SHARED / "runbooks/004-ascend-single.txt").read_text().splitlines()
    (finding,) = diagnose({"": "\n".join(line for line in lines if marker in line)}).findings
    assert finding.id == expected
    assert figures in finding.fix
