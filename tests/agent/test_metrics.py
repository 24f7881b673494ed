"""The parts of the supervisor's metrics that need no lab."""

import http.client
import queue
import socket
import subprocess
import threading
import time
from dataclasses import replace

import pytest

from tests.agent.launches import HEAD, WORKER, launch
from vllm_cluster.agent.accelerators.nvidia import rdma
from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.metrics import certificate, hardware, reading, server, state
from vllm_cluster.agent.metrics.text import Sample, render
from vllm_cluster.agent.report import Refusal
from vllm_cluster.agent.supervisor import processes
from vllm_cluster.agent.supervisor.causes import explained
from vllm_cluster.contract import metrics
from vllm_cluster.contract.launch import AUTO
from vllm_cluster.contract.status import Cause, Failure, GroupStatus, Report, Settings, Status, resolved_of


def lines(samples):
    return [line[len("vllm_cluster_") :] for line in render(samples).splitlines() if line[0] != "#"]


def test_a_tools_words_stay_one_label_and_an_unknown_value_is_left_out():
    samples = [Sample(metrics.CARD_INFO, 1, (0, 'a"b\\', "c\nd")), Sample(metrics.LAST_START, None)]

    assert lines(samples) == [r'card_info{card="0",name="a\"b\\",health="c\nd"} 1']
    assert metrics.LAST_START.name not in render(samples)


@pytest.mark.parametrize(
    ("group", "failed"),
    [
        (GroupStatus(phase="starting", failed_starts=1), 0),
        (GroupStatus(phase="starting", failed_starts=3), 2),
        (GroupStatus(phase="waiting", failed_starts=1), 1),
        (GroupStatus(phase="draining", serving="r"), 0),
    ],
)
def test_a_start_under_way_has_not_failed(group, failed):
    samples = state.of_group(state.State(launch(), Settings(), Status()), group)

    assert f"failed_starts {failed}" in lines(samples)


def test_a_failure_from_the_release_has_its_time_and_no_cause():
    group = GroupStatus(last_error=Failure("2026-01-01T00:00:00.500000Z", "worker was lost"))
    samples = state.of_group(state.State(launch(), Settings(), Status()), group)

    assert 'last_failure_timestamp_seconds{cause="unknown",member="head"} 1767225600.5' in lines(samples)


OOM, PEER = Cause("1", "cuda-out-of-memory"), Cause("1", "peer-lost", secondary=True)


@pytest.mark.parametrize(
    ("blamed", "head", "worker", "wanted"),
    [
        ((None, "head"), PEER, OOM, (OOM.id, "worker")),
        ((None, "worker"), OOM, OOM, (OOM.id, "worker")),
        ((None, "worker"), PEER, None, (None, "worker")),
        ((None, "worker"), None, PEER, (PEER.id, "worker")),
        ((None, "worker"), None, replace(OOM, run="0"), (None, "worker")),
        (("host-lost", "worker"), OOM, None, ("host-lost", "worker")),
        (("hang", None), PEER, PEER, ("hang", None)),
    ],
)
def test_the_head_names_the_first_cause_and_not_what_followed(blamed, head, worker, wanted):
    reports = {"head": Report(cause=head), "worker": Report(cause=worker)}

    failure = explained(Failure("now", "it failed", "1", *blamed), reports)

    assert (failure.cause, failure.member) == wanted
    assert explained(failure, reports) == failure


def test_gpus_have_the_hosts_numbers_and_one_that_needs_a_reset_has_no_memory(tool):
    reset = "[GPU requires reset]"
    rows = f"0, GPU-a, H100, 580, 100 MiB, 25 MiB, 0, 61\n1, GPU-b, H100, 580, {reset}, {reset}, 0, {reset}"
    tool("nvidia-smi", f"echo '{rows}'")

    assert lines(hardware.cards(launch(platform="nvidia", cards=[6, 7]))) == [
        "cards_readable 1",
        'card_healthy{card="6"} 1',
        'card_healthy{card="7"} 0',
        'card_info{card="6",name="H100",health="OK"} 1',
        'card_info{card="7",name="H100",health="GPU requires reset"} 1',
        f'card_memory_used_bytes{{card="6"}} {75 * 2**20}',
        f'card_memory_size_bytes{{card="6"}} {100 * 2**20}',
        'card_temperature_celsius{card="6"} 61',
    ]


def test_the_links_are_the_adapters_that_the_engine_was_given(tmp_path, monkeypatch):
    monkeypatch.setattr(rdma, "SYSFS", tmp_path)
    for name, said in (("mlx5_0", "4: ACTIVE"), ("mlx5_1", "1: DOWN"), ("mlx5_2", "1: DOWN")):
        rdma.folder_of(name).mkdir(parents=True)
        (rdma.folder_of(name) / "state").write_text(said)
        (rdma.folder_of(name) / "rate").write_text("400 Gb/sec (4X NDR)")
    folder = Folder(tmp_path)
    folder.save(resolved_of("r"), {"NCCL_IB_HCA": "=mlx5_0,mlx5_1:1"})
    own = launch(platform="nvidia", members=[HEAD, WORKER], env={"NCCL_IB_HCA": AUTO})

    assert lines(hardware.card_links(folder, own, [])) == [
        'link_up{link="mlx5_0"} 1',
        'link_up{link="mlx5_1:1"} 0',
        'link_rate_bytes_per_second{link="mlx5_0"} 50000000000',
    ]


@pytest.mark.parametrize("days", [1, 20000])
def test_a_certificates_end_is_read_in_both_forms_of_time(tmp_path, days):
    new = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", str(tmp_path / "key")]
    pem = subprocess.check_output([*new, "-subj", "/CN=a", "-days", str(days)]).decode()

    assert round((certificate.end_of(pem) - time.time()) / 86400) == days


def test_a_stuck_tool_delays_no_scrape_and_is_not_run_again(monkeypatch):
    good, failed = [Sample(metrics.CARDS_READABLE, 1)], [Sample(metrics.CARDS_READABLE, 0)]
    cards, free, calls = reading.Reading(failed), threading.Event(), []

    def stuck():
        calls.append(1)
        free.wait()
        raise Refusal("no answer")

    cards.renew(lambda: good, 0)
    assert cards.samples(time.monotonic() + 60) == good
    cards.renew(stuck, 3600)
    assert cards.samples(time.monotonic() + 60) == good
    for _ in range(3):
        cards.renew(stuck, 0)
        assert cards.samples(0) == good
    monkeypatch.setattr(reading, "_STUCK_SECONDS", 0)
    assert cards.samples(0) == failed
    free.set()
    assert (cards.samples(time.monotonic() + 60), calls) == (failed, [1])


def test_the_supervisors_own_tools_are_not_the_engines_processes():
    tool, engine = (subprocess.Popen(["sleep", "60"], start_new_session=own) for own in (False, True))
    found = processes.descendants()
    for child in (tool, engine):
        child.kill()
        child.wait()

    assert engine.pid in found and tool.pid not in found


def get(address, path):
    for _ in range(600):
        connection = http.client.HTTPConnection(*address, timeout=30)
        try:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.status, answer.read()
        except ConnectionRefusedError:
            time.sleep(0.05)
        finally:
            connection.close()
    return None


def test_a_taken_port_is_named_once_and_served_when_it_is_free(monkeypatch):
    monkeypatch.setattr(server, "_LOOK_SECONDS", 0.01)
    notes, now = queue.Queue(), {"page": "up 1\n"}
    with socket.socket() as squatter:
        squatter.bind(("127.0.0.1", 0))
        squatter.listen()
        address = now["address"] = squatter.getsockname()
        arguments = lambda: now["address"], lambda: now["page"], notes.put
        serving = threading.Thread(target=server.serve, args=arguments, daemon=True)
        serving.start()
        assert f"{address[1]} (Address already in use). Set serve.metricsPort" in notes.get(timeout=30)

    assert get(address, "/metrics") == (200, b"up 1\n")
    assert get(address, "/")[0] == 404
    now["page"] = None
    assert get(address, "/metrics")[0] == 503
    now["address"] = None
    serving.join()
    assert notes.empty()
