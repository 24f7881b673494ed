"""The looks at the groups, the routers and monitoring run side by side, and the leases keep their order."""

import threading

import pytest
from pulumi import RunError

from components import Cluster, looking, router_observation, sessions
from components.observation import Observation
from lab.configs import hosts, stack_config, stack_plan_of
from tests.components import engine
from tests.steps.fake import FakeHost
from vllm_cluster.agent.host import docker_setup, lease
from vllm_cluster.agent.router.observation import observe
from vllm_cluster.contract.docker import START
from vllm_cluster.contract.router import SeenRouter
from vllm_cluster.remote import HostError, ssh

ROUTED = stack_config("ascend", router={"hosts": ["head"]})


@pytest.fixture
def router(monkeypatch):
    """Its host, which is looked at though Pulumi is mocked."""
    host = FakeHost("head", {observe: SeenRouter(True, [], None)})
    monkeypatch.setenv(ssh.ALLOW_PLACEHOLDERS, "1")
    monkeypatch.setattr(router_observation, "is_mocked", lambda: False)
    monkeypatch.setattr(router_observation, "identity_of", lambda _: None)
    monkeypatch.setattr(router_observation, "Failures", lambda _: None)
    monkeypatch.setattr(sessions, "Session", lambda *_, **__: host)
    monkeypatch.setattr(sessions, "require_live_agent", lambda: None)
    monkeypatch.setattr(sessions, "when_engine_is_gone", lambda _: None)
    return host


def up(look, config=ROUTED):
    return engine.run(lambda: Cluster("cluster", config, observer=look), preview=False)


def test_the_routers_are_logged_in_to_meanwhile_and_leased_afterwards(router):
    logged_in, meanwhile = threading.Event(), []
    router.open = lambda *_: logged_in.set() or router

    def look(*_):
        meanwhile.append((logged_in.wait(30), lease.take in router.called))
        return Observation()

    up(look)

    assert meanwhile == [(True, False)]
    assert router.called.index(lease.take) < router.called.index(observe)


@pytest.mark.parametrize("router_is_down", [False, True])
def test_a_groups_refusal_comes_first_and_leaves_the_routers_unleased(router, router_is_down):
    def refuse(*_):
        raise HostError("the router is down")

    router.open = refuse if router_is_down else router.open

    with pytest.raises(RunError, match=r"^the group is refused$"):
        up(lambda *_: Observation(refusal=HostError("the group is refused")))
    assert lease.take not in router.called


@pytest.mark.parametrize("allow", [[], ["install"]])
def test_a_routers_silent_docker_is_a_warning_unless_up_will_start_it(router, allow):
    router.answers |= {observe: SeenRouter(True, [], None, "no daemon"), docker_setup.needed: START}

    recorded = up(lambda *_: Observation(), ROUTED | {"docker": {"allow": allow}})

    assert ("head: no daemon" in recorded.warnings) == (not allow)
    assert (docker_setup.needed in router.called) == bool(allow)


@pytest.mark.parametrize(
    ("count", "jump", "is_crowded"), [(8, "192.0.2.1", False), (10, "192.0.2.1", True), (10, None, False)]
)
def test_the_routers_wait_where_a_jump_host_would_drop_logins(count, jump, is_crowded):
    many = hosts(count)
    config = stack_config(
        "ascend",
        hosts=many,
        ssh={"jump": jump},
        serve={"parallel": {"data": count}},
        router={"hosts": [many[0]["name"]]},
    )

    assert looking._would_crowd_sshd(stack_plan_of(config)) == is_crowded
