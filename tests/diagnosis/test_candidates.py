"""A symptom with several causes: one is stated only if the log or the hosts' facts bear it out."""

import pytest

from tests.steps.fake import FakeHost
from vllm_cluster.agent import accelerators
from vllm_cluster.agent.checks import probe
from vllm_cluster.agent.engine.logs import of_run
from vllm_cluster.agent.facts import host as facts_of_host
from vllm_cluster.contract.diagnosis import Fact, HostFacts
from vllm_cluster.contract.service import Claim, ServiceHost
from vllm_cluster.contract.target import Ssh
from vllm_cluster.diagnosis import diagnose
from vllm_cluster.diagnosis.signatures import causes
from vllm_cluster.remote import Fleet, HostError
from vllm_cluster.steps import host_facts
from vllm_cluster.steps.activation import diagnose_run

NVML = "Failed to initialize NVML: Unknown Error"
RETRIES = "NCCL WARN NET/IB: Got completion from peer x with status=12 opcode=0"
OOM = "RuntimeError: CUDA out of memory."
GLOO = "RuntimeError: Gloo connectFullMesh failed"
YES, NO = Fact(True, "so it is."), Fact(False, "it is not.")


def finding(line, name=None, head=None, worker=None):
    answers = {"head": head, "worker": worker}
    facts = name and {host: HostFacts({name: fact} if fact else {}) for host, fact in answers.items()}
    return diagnose({"head": line}, facts=facts).findings[0]


def test_a_log_alone_gives_candidates_with_their_checks():
    found = finding(NVML)
    assert "not certain" in found.cause and "no-cgroups" in found.cause and "daemon-reload" in found.cause
    for text in (found.fix, found.render()):
        assert all(one.known.check in text and one.known.fix in text for one in found.candidates)


def test_a_log_can_settle_it():
    found = finding(f"{GLOO}: Connection refused, remote=[127.0.0.1]:1")
    assert "resolves to loopback" in found.cause and "not certain" not in found.cause


@pytest.mark.parametrize(("share", "holds"), [(1.0, True), (0.9, None)])
def test_no_card_has_all_of_its_memory_free(share, holds):
    found = finding(
        "ValueError: Free memory on device (70.1/79.19 GiB) on startup is less than desired "
        f"GPU memory utilization ({share}, {share * 79.19:.2f} GiB)."
    )
    assert {one.known.cause: one.holds for one in found.candidates}[causes()["share-too-high"].cause] is holds


def test_a_cause_that_the_facts_bear_out_is_stated_alone():
    found = finding(NVML, "no-cgroups", YES, NO)
    assert found.cause.endswith("Seen on head: so it is.") and "daemon-reload" not in found.cause
    assert found.fix == causes()["no-cgroups"].fix


@pytest.mark.parametrize(
    ("line", "name", "head", "worker", "verdict"),
    [
        (NVML, "no-cgroups", NO, NO, False),
        (NVML, "no-cgroups", NO, None, None),  # a host that did not answer
        (NVML, "systemd-cgroups", YES, YES, None),  # as on most healthy hosts
        (NVML, "systemd-cgroups", NO, NO, False),
        (OOM, "card-held", NO, YES, None),  # not where the memory ran out
        (RETRIES, "link-down", NO, YES, True),
        (RETRIES, "rdma-mtu", Fact(None, "a", "9000"), Fact(None, "b", "1500"), True),
        (RETRIES, "rdma-mtu", Fact(None, "a", "9000"), Fact(None, "a", "9000"), None),
    ],
)
def test_verdicts(line, name, head, worker, verdict):
    (weighed,) = [one for one in finding(line, name, head, worker).candidates if one.known.fact == name]
    assert weighed.holds is verdict


def test_what_is_ruled_out_is_no_candidate():
    found = finding(NVML, "no-cgroups", NO, NO)
    assert "no-cgroups" not in found.cause + found.fix
    assert "Ruled out: The NVIDIA Container Toolkit" in found.render()


def test_every_fact_has_a_probe():
    probes = {name for platform in accelerators.names() for name in accelerators.get(platform).probes()}
    probes |= {*facts_of_host.PROBES, "host-lost", host_facts.TCP_BLOCKED}
    assert {one.fact for one in causes().values() if one.fact and not one.fact.startswith("env:")} == probes


def hosts(line, **answers):
    log = "2026-01-05T10:00:00.000000Z [vllm-cluster] run 1 begins, revision abc\n"
    log += f"2026-01-05T11:00:00.000000Z {line}\n"
    usual = {of_run: log, facts_of_host.read: HostFacts(), probe.listen: [40000], probe.dial: [None]}
    return Fleet(
        FakeHost(
            ServiceHost(name, Ssh(name), "/f", Claim(), "c", f"192.0.2.{number}"),
            usual | answers.get(name, {}),
        )
        for number, name in enumerate(["head", "worker"], 1)
    )


def test_a_healthy_cluster_is_asked_only_for_its_logs():
    fleet = hosts("INFO:     Application startup complete.")
    assert not diagnose_run(fleet, None).excerpt
    assert fleet.head.called == [of_run]


def test_the_hosts_are_asked_about_the_revision_and_the_time_that_failed():
    fleet = hosts(NVML)
    diagnose_run(fleet, "1")
    asked = dict(fleet.head.calls)[facts_of_host.read]
    assert (asked["revision"], asked["names"]) == ("abc", ["card-missing", "no-cgroups", "systemd-cgroups"])
    assert (asked["since"], asked["until"]) == (1767610800 - 900, 1767610801)


def test_a_firewall_is_found_by_dialling():
    fleet = hosts(GLOO, worker={probe.dial: ["no answer"]})
    assert "worker: it cannot connect to head (no answer)" in diagnose_run(fleet, "1").findings[0].cause
    assert all(host.called[-1] is probe.stop for host in fleet)


def test_the_kernel_explains_a_lost_peer():
    xid = "2026-01-05T10:59:00.000000Z kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=1\n"
    fleet = hosts("RuntimeError: Connection closed by peer", worker={facts_of_host.read: HostFacts({}, xid)})
    first, second = diagnose_run(fleet, "1").findings
    assert (first.host, first.id, second.id, second.candidates) == (
        "worker",
        "card-hardware",
        "peer-lost",
        (),
    )


def test_hosts_that_fail_to_answer_cost_no_diagnosis():
    lost = HostError("gone")
    fleet = hosts(
        "RuntimeError: Connection closed by peer", head={facts_of_host.read: lost}, worker={of_run: lost}
    )
    (found,) = diagnose_run(fleet, "1").findings
    assert "worker: it does not answer over SSH" in found.render() and "not certain" in found.cause
