"""When a group may be taken out, and what the routers are told."""

from dataclasses import replace

import pytest

from lab.configs import replicas_config, stack_plan_of
from tests.steps.fake import FakeHost
from vllm_cluster.agent.router import control as router
from vllm_cluster.agent.service import control
from vllm_cluster.contract.router import RouterStatus, RouteStatus
from vllm_cluster.contract.status import GroupStatus, Status
from vllm_cluster.plan.requests.rolling import request
from vllm_cluster.remote import HostError
from vllm_cluster.steps import rolling

STACK = stack_plan_of(replicas_config())
ROLLING = request(STACK, STACK.groups[:1])


@pytest.fixture
def reach(monkeypatch):
    """Each list is gone through, and its last item stays. Returns the router."""

    def next_of(items):
        return items.pop(0) if items[1:] else items[0]

    def head(name, phases):
        def status():
            return Status(group=GroupStatus(phase=next_of(phases)))

        return FakeHost(name, {control.stopped: phases == ["stopped"], control.status: status})

    def make(own, replica, at_router=("up",)):
        states = list(at_router)

        def read():
            return RouterStatus(True, False, {"second": RouteStatus(next_of(states), 0)})

        hosts = {"cluster": head("cluster", own), "second": head("second", replica)}
        hosts["head"] = FakeHost("head", {router.read: read, router.drain: 0})
        monkeypatch.setattr(rolling, "Session", Sessions(hosts))
        monkeypatch.setattr(rolling, "_POLL_SECONDS", 0)
        return hosts["head"]

    return make


class Sessions:
    open = FakeHost.open

    def __init__(self, hosts):
        self._hosts = hosts

    def __call__(self, target, say=None):
        return self._hosts[target.name]

    def __getitem__(self, _):
        return self


@pytest.mark.parametrize(
    ("own", "replica", "at_router", "waits"),
    [
        (["serving"], ["serving"], ["up"], False),
        (["serving"], ["waiting", "starting", "serving"], ["up"], True),
        (["serving"], ["serving"], ["down", "down", "up"], True),
        (["serving"], ["stopped"], ["down"], False),
        (["down"], ["down"], ["down"], False),
    ],
)
def test_the_last_replica_waits_for_one_that_is_coming(reach, own, replica, at_router, waits):
    front, said = reach(own, replica, at_router), []

    with rolling.taken_out(ROLLING, said.append):
        assert front.calls[-1] == (router.drain, {"groups": ["cluster"], "seconds": 30})

    assert front.called[-1] is router.put_back
    assert any("last replica" in line for line in said) == waits


@pytest.mark.parametrize("phase", ["down", "starting"])
def test_the_last_replica_stays_if_no_other_comes(reach, phase):
    front, impatient = (
        reach(["serving"], [phase]),
        replace(ROLLING, stops=[replace(ROLLING.stops[0], patience=0)]),
    )

    with pytest.raises(HostError, match=f"second is {phase}"), rolling.taken_out(impatient, print):
        pass

    assert router.drain not in front.called
