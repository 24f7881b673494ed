"""What an observation makes `up` repair, and what it only mentions."""

from dataclasses import replace

import pytest

from vllm_cluster.contract.docker import START
from vllm_cluster.contract.service import HostObservation
from vllm_cluster.contract.status import GroupStatus, MemberStatus, Status
from vllm_cluster.steps.drift import judge

SERVING = GroupStatus(active="r", phase="serving")
SOUND = HostObservation({}, container_id="c" * 64, staged="r", status=Status(group=SERVING))


def group(**changes):
    return {"status": Status(group=replace(SERVING, **changes))}


@pytest.mark.parametrize(
    ("seen", "repairs"),
    [
        ({"drift": {"key": None, "weights": "gone"}}, {"weights": "gone"}),
        ({"hold": "driver"}, {"service": "held down by an unfinished driver change"}),
        ({"status": None}, {"service": "the container's supervisor is not running"}),
        ({"status": None, "drift": {"container": "exited"}}, {"container": "exited"}),
        (group(down="no budget"), {"service": "the service is down: no budget"}),
        (group(active="old"), {"service": "the revision old is active"}),
        (group(active=None), {"service": "nothing is active"}),
        (
            group(detail="a card is held", members={"worker": MemberStatus("blocked", "")}),
            {"service": "the service cannot start: a card is held"},
        ),
    ],
)
def test_what_is_drift(seen, repairs):
    drift = judge("r", "head", {"head": replace(SOUND, **seen)})
    assert drift.by_host == {"head": repairs}
    assert drift.notices == []


@pytest.mark.parametrize(
    ("seen", "notices"),
    [
        ({}, []),
        ({"unchecked": "not asked"}, []),
        ({"hold": "stop", "status": None}, ["head: stopped on purpose. `vllm-cluster start` starts it."]),
        ({"docker_error": "Docker is down", "status": None}, ["head: Docker is down"]),
        (group(phase="starting", detail="loading"), ["head: the service is healing (starting: loading)."]),
    ],
)
def test_what_is_no_drift(seen, notices):
    drift = judge("r", "head", {"head": replace(SOUND, **seen)})
    assert (drift.reason(), drift.notices) == (None, notices)


def test_a_docker_that_up_will_start_is_drift_and_no_notice():
    silent = replace(SOUND, docker_error="Docker is down", status=None)
    drift = judge("r", "head", {"head": silent, "worker": silent}, {"head": START})
    assert drift.by_host == {"head": {"service": "Docker is stopped"}, "worker": {}}
    assert drift.notices == ["worker: Docker is down"]


def test_a_new_revision_is_staged_and_recalls_an_image_that_could_not_be_asked():
    drift = judge("new", "head", {"head": replace(SOUND, unchecked="not asked")})
    assert drift.reason("revision") == "head: the revision r is staged"
    assert drift.notices == ["head: not asked"]


def test_only_a_container_that_drifted_is_faulty():
    worker = replace(SOUND, container_id="w" * 64, drift={"container": "exited"})
    drift = judge("r", "head", {"head": replace(SOUND, drift={"weights": "gone"}), "worker": worker})
    assert drift.reason("container", host="worker") and drift.containers["worker"] == "w" * 12
    assert drift.reason("container", host="head") is None
