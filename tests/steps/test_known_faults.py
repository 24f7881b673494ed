"""What a preview refuses, and how little it asks."""

import pytest

from lab.configs import plan_of, stack_config
from tests.steps.fake import FakeHost
from vllm_cluster.agent.checks import drivers
from vllm_cluster.agent.driver import change
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.agent.preflight import image
from vllm_cluster.agent.weights import inspect
from vllm_cluster.contract.driver import Pending
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.preflight import ImageFacts, ImageReport, Recalled
from vllm_cluster.contract.service import HostObservation
from vllm_cluster.plan.requests.known_faults import request
from vllm_cluster.remote import Fleet, HostError
from vllm_cluster.steps import known_faults

CONFIG = merge_patch(stack_config("ascend"), {"model": {"source": None}})
LOST = HostError("no answer")


def preview(head, worker, drift=(), edited=False, **keys):
    """Each host has its answers. Any other call is a KeyError."""
    plan = plan_of(merge_patch(CONFIG, keys))
    fleet = Fleet([FakeHost("head", head), FakeHost("worker", worker)])
    seen = HostObservation(dict.fromkeys(drift, "differs"), staged="earlier" if edited else plan.revision)
    return known_faults.in_preview(request(plan), fleet, {"head": seen, "worker": seen})


def ids(findings):
    return [f"{found.host} {found.check}" for found in findings]


def test_an_unchanged_preview_asks_nothing():
    assert preview({}, {}) == []


MISSPELT = ImageReport(ImageFacts("0.18.0"), {"head": ["no --x."], "worker": ["no --x."]}, None)
KNOWS, NEVER_ASKED = Recalled("a", MISSPELT), Recalled("a", ImageReport(None, {}, None))


@pytest.mark.parametrize(
    ("head", "worker", "waive", "expected"),
    [
        (KNOWS, NEVER_ASKED, [], ["head flag"]),
        (None, KNOWS, [], ["head flag"]),
        (LOST, KNOWS, [], ["head flag"]),
        (KNOWS, NEVER_ASKED, ["flag"], []),
        (NEVER_ASKED, None, [], []),
        (Recalled("b", NEVER_ASKED.report), KNOWS, [], []),
    ],
)
def test_flags_are_judged_if_a_host_knows_that_very_image(head, worker, waive, expected):
    found = preview({image.recall: head}, {image.recall: worker}, edited=True, checks={"waive": waive})
    assert ids(found) == expected


ABSENT = ["/data/x does not exist"]


@pytest.mark.parametrize(
    ("head", "worker", "model", "expected"),
    [
        (ABSENT, ABSENT, {}, ["head model-path", "worker model-path"]),
        (ABSENT, [], {}, []),
        (ABSENT, LOST, {}, []),
        (ABSENT, [], {"fromHost": "head"}, ["head model-path"]),
        (ABSENT, ABSENT, {"source": {"hub": "huggingface", "repo": "a/b"}}, []),
    ],
)
def test_a_model_is_refused_only_if_it_can_come_from_nowhere(head, worker, model, expected):
    found = preview({inspect.problems: head}, {inspect.problems: worker}, ["weights"], model=model)
    assert ids(found) == expected


def test_a_driver_package_must_be_on_the_host_or_here(tmp_path):
    package, busy = tmp_path / "driver.run", [Finding("driver-in-use", "for `up` to judge")]
    driver = {"allow": ["install"], "packages": {"driver": str(package)}}
    has_it = {drivers.check_platform: [], change.review: Pending(["driver"], [], busy, False)}
    lacks_it = {drivers.check_platform: [], change.review: Pending(["driver"], ["driver"], [], False)}

    found = preview(has_it, lacks_it, ["driver"], driver=driver)
    assert ids(found) == ["worker driver-package"]
    with pytest.raises(HostError, match="run is not on the host, and cannot be read on this machine"):
        known_faults.refuse(found)

    package.touch()
    assert preview(has_it, lacks_it, ["driver"], driver=driver) == []


@pytest.mark.parametrize(
    ("worker", "expected"), [(ABSENT, ["head model-path", "worker model-path"]), ([], [])]
)
def test_an_adapter_is_refused_if_no_host_has_it(worker, expected):
    model = {"source": {"repo": "a/b"}, "adapters": {"sql": "/data/x"}}
    hosts = ({inspect.adapter_problems: problems} for problems in (ABSENT, worker))

    found = preview(*hosts, ["weights"], model=model)

    assert ids(found) == expected and all("model.adapters.sql.path" in one.message for one in found)
    assert preview({}, {}, model=model) == []


def test_the_wrong_platform_is_refused_before_its_packages_are_looked_for():
    mistaken = {drivers.check_platform: [Finding("platform", "this host has nvidia GPUs")]}

    found = preview(mistaken, mistaken, ["driver"], driver={"allow": ["install"]})

    with pytest.raises(HostError, match=r"^head, worker: this host has nvidia GPUs \[platform\]\n"):
        known_faults.refuse(found)
