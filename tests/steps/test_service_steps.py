"""What the admit and endpoint steps ask of each host, given its answers."""

import pytest

from tests.steps.fake import FakeHost, connect_to
from vllm_cluster.agent.accelerators import cut_over
from vllm_cluster.agent.engine import secret_variables
from vllm_cluster.agent.preflight import postponed
from vllm_cluster.agent.service import (
    admit,
    claims,
    containers,
    control,
    endpoint,
    running,
    standing,
    switch,
    takeover,
)
from vllm_cluster.contract.change import Standing
from vllm_cluster.contract.service import AdmitHost, AdmitRequest, Claim, EndpointRequest, ServiceHost
from vllm_cluster.contract.status import GroupStatus, Status
from vllm_cluster.contract.target import Ssh
from vllm_cluster.remote import HostError
from vllm_cluster.steps import activation
from vllm_cluster.steps import admit as admit_step
from vllm_cluster.steps import endpoint as endpoint_step

CLAIMS = {"head": Claim([0], [8000]), "worker": Claim([1], [])}


def given(hosts, function, argument):
    return [dict(host.calls)[function][argument] for host in hosts]


@pytest.mark.parametrize(
    ("known", "kept"), [(["a", "b"], "a"), ([None, "b"], "b"), (["", "b"], "b"), ([None, None], None)]
)
def test_all_hosts_get_one_token_which_is_new_only_if_none_has_one(monkeypatch, known, kept):
    hosts = [
        FakeHost(AdmitHost(name, Ssh(name), "/folder", claim), {admit.token: token})
        for (name, claim), token in zip(CLAIMS.items(), known, strict=True)
    ]
    connect_to(monkeypatch, admit_step, *hosts)
    admit_step.run(AdmitRequest([]))
    [token] = set(given(hosts, admit.admit, "token"))
    assert token == kept if kept else len(token) == 64
    assert given(hosts, admit.admit, "claim") == list(CLAIMS.values())


def endpoint_hosts(monkeypatch, answers):
    usual = {
        control.stays_stopped: False,
        standing.read: Standing("r"),
        running.read: HostError("not asked"),
        control.status: Status(group=GroupStatus(start_seconds=348)),
        secret_variables.are_new: False,
        takeover.pending: {},
        postponed.read: None,
        endpoint.logs_prompts_unasked: False,
    }
    hosts = [
        FakeHost(ServiceHost(name, Ssh(name), "/folder", claim, "engine", name), usual | answers)
        for name, claim in CLAIMS.items()
    ]
    connect_to(monkeypatch, endpoint_step, *hosts)
    monkeypatch.setattr(activation, "await_supervisors", lambda fleet: None)
    monkeypatch.setattr(activation, "activate", lambda fleet, *_: fleet.head.call(endpoint.verify))
    return hosts


def run_endpoint(api_key=False):
    endpoint_step.run(EndpointRequest(api_key, rdma=False, take_over=[], dial=None, hosts=[]))


CHANGES = claims.claim, switch.make, endpoint.verify, containers.retire_others, control.settle
CLAIM, *_, SETTLE = CHANGES


@pytest.mark.parametrize(
    ("refuses", "tried"),
    [
        (standing.read, []),
        (control.require_no_installer, []),
        *((one, CHANGES[: CHANGES.index(one) + 1]) for one in CHANGES),
    ],
)
def test_nothing_changes_after_a_refusal(monkeypatch, refuses, tried):
    head, _ = endpoint_hosts(monkeypatch, {refuses: HostError("refused"), switch.undo: None})
    with pytest.raises(HostError, match="refused"):
        run_endpoint()
    assert [function for function in head.called if function in CHANGES] == list(tried)


def test_a_stopped_stack_is_left_alone(monkeypatch):
    head, worker = endpoint_hosts(monkeypatch, {control.stays_stopped: True})
    run_endpoint()
    tidied = [control.keep_only_stop, cut_over.fabric, switch.make, containers.retire_others]
    assert (head.called, worker.called) == (
        [standing.read, control.stays_stopped, *tidied, control.status],
        [standing.read, *tidied],
    )
    assert given([head, worker], switch.make, "change") == [None, None]


@pytest.mark.parametrize("stopped", [True, False])
def test_the_time_of_the_last_start_reaches_the_state(monkeypatch, capsys, stopped):
    endpoint_hosts(monkeypatch, {control.stays_stopped: stopped})
    run_endpoint()
    assert "seconds that the last start took: 348\n" in capsys.readouterr().out


@pytest.mark.parametrize("api_key", [True, False])
def test_the_old_claim_lasts_until_it_serves_and_only_the_head_keeps_a_key(monkeypatch, api_key):
    hosts = endpoint_hosts(monkeypatch, {})
    run_endpoint(api_key)
    assert given(hosts, CLAIM, "keep_old") == [True, True]
    assert given(hosts, SETTLE, "claim") == list(CLAIMS.values())
    assert given(hosts, SETTLE, "api_key") == [api_key, False]


@pytest.mark.parametrize("are_new", [True, False])
def test_a_new_secret_on_any_host_restarts_the_group(monkeypatch, are_new):
    _, worker = endpoint_hosts(monkeypatch, {})
    worker.answers[secret_variables.are_new] = are_new
    asked = []
    monkeypatch.setattr(activation, "activate", lambda fleet, revision, say, restart: asked.append(restart))
    run_endpoint()
    assert asked == [are_new]
