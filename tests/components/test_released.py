"""A released stack keeps its URNs, its containers and its revision. Anything else restarts a service."""

import json

import pytest

from tests.components import released
from vllm_cluster.contract.codec import from_json
from vllm_cluster.contract.service import EndpointRequest

CASES = json.loads(released.FILE.read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["stack"])
def test_no_released_resource_is_lost_or_replaced_and_no_launch_changes(case):
    today, ignored = released.record(case)

    assert sorted(set(case["resources"]) - set(today)) == []
    for urn, pinned in case["resources"].items():
        keys = (set(pinned) | set(today[urn])) - ignored.get(urn, set())
        assert {key: today[urn].get(key) for key in keys} == {key: pinned.get(key) for key in keys}, urn


def test_the_pins_hold_containers_launches_and_keys():
    keys = {key for case in CASES for pinned in case["resources"].values() for key in pinned}

    assert {"labels", "mounts", "provider", "triggers", "launch", "key"} <= keys


def test_the_endpoints_request_in_a_released_state_can_be_read():
    host = {"name": "head", "ssh": {"address": "192.0.2.11"}, "folder": "/f", "container": "c"}
    host["claim"] = {"cards": [0], "ports": [80]}
    request = {"apiKey": False, "rdma": False, "takeOver": [], "hosts": [host]}

    assert list(from_json(EndpointRequest, request).hosts[0].claim.cards) == [0]
