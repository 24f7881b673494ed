import io
import itertools
import re
import tracemalloc
from pathlib import Path

import pytest

from vllm_cluster.diagnosis import blocks, diagnose, page, used_sockets
from vllm_cluster.diagnosis.signatures import signatures

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB."
PEER = "RuntimeError: [pair.cc:553] Connection closed by peer [192.0.2.12]:2481."
DEAD = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue."
LOADING = "\rLoading safetensors checkpoint shards:  25% Completed | 2/8 [00:09<00:27,  4.5s/it]"
STALL = [
    "[vllm-cluster] the start made no progress for 600 s",
    "Fatal Python error: Aborted",
    "Current thread 0x00007f (most recent call first):",
    '  File "/vllm/weight_utils.py", line 7 in load',
]


def log(*lines, at="10:00:00"):
    return "".join(f"2026-01-05T{at}Z {line}\n" for line in lines)


def found(**logs):
    return [(finding.host, finding.id) for finding in diagnose(logs).findings]


@pytest.mark.parametrize(
    ("line", "expected", "quoted"),
    [
        (OOM, "cuda-out-of-memory", "1.50 GiB"),
        ("RuntimeError: NPU out of memory. Tried to allocate 64.00 MiB", "npu-out-of-memory", "64.00 MiB"),
        ("DistNetworkError: failed to listen. port: 29501, name: EADDRINUSE", "port-in-use", "29501"),
        ("zmq.error.ZMQError: Address already in use", "vllm-port-collision", "VLLM_PORT"),
        (
            "Value error, Model architectures ['Odd'] are not supported for now.",
            "unknown-architecture",
            "Odd",
        ),
        ("vllm serve: error: argument --dtype: invalid choice: 'f7'", "bad-flag-value", "--dtype"),
        ("vllm: error: unrecognized arguments: --device cuda", "flag-removed", "--device"),
        ("ValueError: the estimated maximum model length is 4096.", "kv-cache-too-small", "4096 tokens"),
        ("OSError: [Errno 24] Too many open files", "too-many-open-files", "container.ulimits.nofile"),
        # vLLM 0.11.0 leaves out this space.
        (
            "TimeoutError: Timed out waiting for engines to sendinitial message",
            "engine-ready-timeout",
            "0.14",
        ),
    ],
)
def test_the_fix_quotes_the_log(line, expected, quoted):
    (finding,) = diagnose({"": f"(Worker pid=7) ERROR 01-05 10:00:00 [core.py:1] {line}"}).findings
    assert (finding.id, finding.evidence) == (expected, line)
    assert quoted in finding.fix


def test_no_phrase_is_shadowed_by_an_earlier_signature():
    for signature in signatures().values():
        for phrase in signature.match:
            assert found(head=f"OSError: {phrase}") == [("head", signature.id)]


def test_unconfirmed_causes_are_hedged():
    for signature in signatures().values():
        hedged = signature.candidates or re.search("(?i)possibly|probably", signature.cause)
        assert signature.confirmed or hedged, signature.id


def test_the_earliest_cause_leads_whatever_the_timestamps_precision():
    head, worker = log("OSError: Address already in use", at="10:00:00.5"), log(OOM, at="10:00:00")
    assert found(head=head, worker=worker) == [("worker", "cuda-out-of-memory"), ("head", "port-in-use")]


def test_a_cause_outranks_a_consequence_that_was_logged_earlier():
    logs = {"head": log(PEER, DEAD), "worker": log(OOM, at="10:00:02")}
    assert found(**logs) == [("worker", "cuda-out-of-memory"), ("head", "peer-lost")]


def test_an_unknown_error_is_shown_and_its_consequences_are_not_blamed():
    worker = log(
        "Traceback (most recent call last):",
        '  File "model.py", line 3, in forward',
        '    check("CUDA out of memory")',
        "\x1b[31mKeyError: 'gate'\x1b[0m",
    )
    diagnosis = diagnose({"head": log(PEER, DEAD, at="10:00:03"), "worker": worker})
    assert diagnosis.findings == ()
    assert diagnosis.excerpt == f"worker: KeyError: 'gate'\nhead: {PEER}"
    assert "worker: KeyError" in diagnosis.render()


def test_an_old_error_does_not_hide_a_lost_peer():
    assert found(head=log("ValueError: bad request", at="08:00:00") + log(PEER)) == [("head", "peer-lost")]


@pytest.mark.parametrize("ending", [[], STALL, [*STALL, "RuntimeError: worker aborted"]])
def test_a_log_that_ends_mid_load_has_stalled(ending):
    diagnosis = diagnose({"worker": log(LOADING, *ending)})
    assert diagnosis.findings[0].id == "stalled-shard-load"
    assert "2 of 8" in diagnosis.findings[0].fix
    assert "Fatal Python" not in diagnosis.excerpt


def test_a_load_that_counts_bytes_can_stall_too():
    bar = "Loading safetensors using InstantTensor loader: {}% Completed | {}/62.0G [00:09<00:27, 2.5GB/s]"
    (finding,) = diagnose({"": log(bar.format(" 37", "23.1G"))}).findings
    assert (finding.id, finding.fix[:18]) == ("stalled-shard-load", "It stopped at 37%.")
    assert found(head=log(bar.format(100, "62.0G"))) == []


def test_an_old_versions_word_ends_a_load():
    assert (
        found(head=log(LOADING, "INFO 02-07 10:00:00 model_runner.py:1115] Loading model weights took 4 GB"))
        == []
    )


def test_a_load_cut_short_by_an_error_has_not_stalled():
    assert found(head=log(LOADING), worker=log(LOADING + OOM)) == [("worker", "cuda-out-of-memory")]


def test_a_load_that_was_moving_when_a_peer_gave_up_has_not_stalled():
    assert found(head=log(LOADING), worker=log("EI0006", at="10:00:05")) == [("worker", "hccl-ei0006")]
    assert found(head=log(LOADING), worker=log("EI0006", at="10:05:00"))[0] == ("head", "stalled-shard-load")


def test_a_worker_stalls_and_only_the_head_says_so():
    logs = {"head": log(*STALL, at="10:10:00"), "worker": log(LOADING) + log(*STALL[1:], at="10:10:00")}
    assert found(**logs) == [("worker", "stalled-shard-load"), ("head", "start-stalled")]


def test_a_stall_elsewhere_in_the_start():
    assert found(head=log(*STALL)) == [("head", "start-stalled")]


def test_harmless_lines_are_no_failure():
    text = log(
        "node:1:1 [0] NCCL INFO Using network Socket",
        f"INFO 01-05 10:00:00 [logger.py:4] Received request: prompt: 'explain {OOM}'",
        "(autoscaler +9s) Error: No available node types can fulfill resource request {'node:192.0.2.1': 1}",
        LOADING,
        "(APIServer pid=1) INFO:     Application startup complete.",
    )
    assert diagnose({"head": text, "worker": ""}).to_json() == {"findings": [], "excerpt": ""}
    assert used_sockets(text)
    assert not used_sockets("NCCL INFO Using network IB")


def test_floods_and_long_lines_give_a_short_excerpt():
    flood = "".join(f"ValueError: number {n}\n" for n in range(5000))
    diagnosis = diagnose({"": flood + "(" * 2_000_000 + OOM + " " * 2_000_000 + "."})
    lines = diagnosis.excerpt.splitlines()
    assert (len(lines), lines[0]) == (12, "ValueError: number 0")
    assert OOM in lines[-1]
    assert len(lines[-1]) < 500


class Endless(io.TextIOBase):
    def __init__(self, text, times, ending):
        self.parts = itertools.chain(itertools.repeat(text * (2**16 // len(text)), times), [ending])

    def read(self, size):
        return next(self.parts, "")


@pytest.mark.parametrize(
    "text", ["INFO 12-26 06:00:00 [loggers.py:1] ok\n", "ValueError: again\n", "x", "a progress bar\r"]
)
def test_a_huge_log_is_read_in_little_memory(text):
    tracemalloc.start()
    result = found(head=Endless(text, 60, f"\n{OOM}\n"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert result == [("head", "cuda-out-of-memory")]
    assert peak < 3 * 2**20


def test_a_long_prompt_stays_routine_in_every_piece():
    assert found(head=log(f"INFO 01-05 10:00:00 [logger.py:4] Received request: {'x' * 500_000}{OOM}")) == []


def test_a_flood_hides_no_error_that_differs_by_its_number_or_its_time():
    coded = log("RuntimeError: EI0099") * 9000 + log("RuntimeError: EI0006") + log("RuntimeError: EI0099")
    assert "EI0006" in diagnose({"": coded}).excerpt
    transient = signatures()["placement-group-host-ip"]
    flood, ready = log(transient.match[0]) * 5000, log("INFO:     Application startup complete.")
    assert found(head=flood + ready) == []
    assert found(head=flood + ready + log("ok") * 5000 + flood) == [("head", transient.id)]


def test_where_blocks_end_changes_nothing(monkeypatch):
    frame = ['  File "model.py", line 3, in forward', '    check("NPU out of memory")']
    text = log(LOADING, *frame * 30, "ValueError: the estimated maximum model length is 4096.", PEER, *STALL)
    whole = diagnose({"": text})
    for size in range(100, 400, 7):
        monkeypatch.setattr(blocks, "_BLOCK", size)
        assert diagnose({"": text}) == whole


def test_json_shape():
    result = diagnose({"worker": OOM}).to_json()
    assert list(result["findings"][0]) == ["id", "cause", "fix", "evidence"]
    assert result["findings"][0]["evidence"] == result["excerpt"] == f"worker: {OOM}"


def test_the_page_is_current():
    written = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text(encoding="utf-8")
    assert written == page.render(), "run: python -m vllm_cluster.diagnosis.page"
