"""What the preflight finds, given what the hosts and the image say."""

import re
from contextlib import nullcontext
from dataclasses import replace

import pytest

from lab.configs import plan_of, stack_config
from lab.models import model_for
from tests.steps.fake import FakeHost, connect_to
from vllm_cluster.agent import accelerators
from vllm_cluster.agent.preflight import image, model, pitfalls, postponed, throwaway
from vllm_cluster.agent.service import control
from vllm_cluster.contract.cards import Card, Cards
from vllm_cluster.contract.findings import Finding
from vllm_cluster.contract.preflight import (
    FIRST,
    ImageFacts,
    ImageReport,
    ModelFolder,
    Option,
    Postponed,
    TrialStart,
)
from vllm_cluster.plan.requests.preflight import request
from vllm_cluster.remote import Fleet, HostError
from vllm_cluster.steps import first_start, preflight
from vllm_cluster.steps.activation import NotServed

PLAN = plan_of(stack_config("h800"))
HEAD, WORKER = (node.name for node in PLAN.nodes)
FILES = ["config.json", "README.md"]
FOLDER = ModelFolder(model_for(PLAN.spec.model.path).config, None, FILES, None, [])
START = TrialStart(FILES, {"CUDA_VERSION": "12.4.0"}, [])
FACTS = ImageFacts(vllm="0.18.0", ray="2.52.0")
NOT_STARTED = TrialStart(None, START.image_env, [Finding("container-start", "no")])


def cards(mib, driver="580.95.05"):
    return Cards(driver, [Card(number, "card", "OK", mib, mib) for number in range(8)])


GOOD = {
    model.read: FOLDER,
    throwaway.try_start: START,
    accelerators.read_cards: cards(81559),
    image.examine: ImageReport(FACTS, {}, None),
    control.hold_of: None,
    pitfalls.check: [],
}


@pytest.fixture
def said(monkeypatch, capsys):
    def said(head, worker, asked=None):
        asked = asked or request(PLAN)
        hosts = [FakeHost(host, GOOD | own) for host, own in zip(asked.hosts, (head, worker), strict=True)]
        connect_to(monkeypatch, preflight, *hosts)
        try:
            preflight.run(asked)
        except HostError as refusal:
            return capsys.readouterr().out + str(refusal)
        return capsys.readouterr().out

    return said


SMALL = {accelerators.read_cards: cards(24564)}
BAD_FLAG = {HEAD: ["there is no --x."], WORKER: ["there is no --x."]}


@pytest.mark.parametrize(
    ("head", "worker", "expected"),
    [
        ({}, {}, []),
        ({}, SMALL, [f"{WORKER} memory"]),
        (SMALL, SMALL, [f"{HEAD} memory"]),
        ({}, {accelerators.read_cards: HostError("no tool")}, [f"warning: {WORKER} memory"]),
        ({}, {accelerators.read_cards: cards(81559, "470.82.01")}, [f"{WORKER} image-driver"]),
        ({}, {throwaway.try_start: replace(START, files=FILES[1:])}, [f"{WORKER} model-mount"]),
        ({}, {throwaway.try_start: replace(START, files=FILES[:1])}, [f"warning: {WORKER} model-mount"]),
        ({throwaway.try_start: NOT_STARTED, image.examine: HostError("no")}, {}, [f"{HEAD} container-start"]),
        ({image.examine: ImageReport(FACTS, BAD_FLAG, None)}, {}, [f"{HEAD} flag"]),
        ({image.examine: ImageReport(None, {}, "it hung")}, {}, [f"warning: {HEAD} image-probe"]),
        ({model.read: replace(FOLDER, config=None)}, {}, [f"warning: {HEAD} model-shape"]),
    ],
)
def test_findings(said, head, worker, expected):
    found = re.findall(r"(?m)^((?:warning: )?[\w-]+): .* \[([\w-]+)\]$", said(head, worker))
    assert list(map(" ".join, found)) == expected


@pytest.mark.parametrize(("hold", "outcome"), [(None, "was not touched"), ("driver", "stays down until")])
def test_a_refusal_says_what_became_of_the_service(said, hold, outcome):
    assert outcome in said(SMALL | {control.hold_of: hold}, {})


def test_a_driver_change_on_a_worker_alone_has_stopped_the_service_too(said):
    assert "not touched" not in said(SMALL, {control.hold_of: "driver"})


def test_memory_is_judged_by_what_the_engine_can_use_of_a_card(said):
    heavy = {model.read: replace(FOLDER, weight_bytes=10**13), accelerators.read_cards: cards(65536, None)}
    assert "of its 64.0 GiB" in said(heavy, heavy)
    assert "of its 61.0 GiB" in said(heavy, heavy, replace(request(PLAN), platform="ascend"))


@pytest.mark.parametrize(
    ("occasion", "worker", "is_postponed"),
    [
        (FIRST, {}, True),
        ("", {}, False),
        (FIRST, {postponed.has_no_service: False}, False),
        (FIRST, SMALL, False),
    ],
)
def test_the_image_is_asked_later_only_if_nothing_serves_and_nothing_is_refused(
    monkeypatch, occasion, worker, is_postponed
):
    asked, answers = request(PLAN), GOOD | {postponed.has_no_service: True}
    head, other = FakeHost(asked.hosts[0], answers), FakeHost(asked.hosts[1], answers | worker)
    connect_to(monkeypatch, preflight, head, other)

    with pytest.raises(HostError, match="memory") if worker is SMALL else nullcontext():
        preflight.run(asked, occasion)

    assert (image.examine in head.called) is not is_postponed
    assert dict(head.calls)[postponed.keep]["question"] == (
        Postponed(asked, FOLDER) if is_postponed else None
    )


NO_MIDDLEWARE = ImageReport(replace(FACTS, options={"port": Option()}), {}, None)


@pytest.mark.parametrize(
    ("report", "failed_starts", "starts", "words"),
    [
        (ImageReport(FACTS, {}, None), 0, 1, ""),
        (
            ImageReport(FACTS, BAD_FLAG, None),
            0,
            1,
            f"warning: {HEAD}: vLLM 0.18.0: there is no --x. [flag]\n",
        ),
        (ImageReport(FACTS, BAD_FLAG, None), 1, 1, "there is no --x. [flag]\nThe service did not come up."),
        (ImageReport(FACTS, {}, None), 1, 1, "out of memory"),
        (HostError("lost"), 1, 1, "out of memory"),
        (HostError("lost"), 0, 1, "warning: lost"),
        (NO_MIDDLEWARE, 1, 2, ""),
    ],
)
def test_the_answer_after_a_first_start(capsys, report, failed_starts, starts, words):
    head, tries, refusal = FakeHost(HEAD, {image.examine: report}), [], ""

    def start():
        tries.append(list(head.called))
        if len(tries) <= failed_starts:
            raise NotServed("out of memory", rolled_back=False)

    try:
        first_start.start_then_ask(Fleet([head]), Postponed(request(PLAN), FOLDER), start)
    except HostError as error:
        refusal = str(error)

    said = capsys.readouterr().out + refusal
    assert words in said if words else not said
    assert (len(tries), tries[0], bool(refusal)) == (starts, [], failed_starts == starts)
    assert (postponed.keep in head.called) is not (bool(refusal) or isinstance(report, HostError))
