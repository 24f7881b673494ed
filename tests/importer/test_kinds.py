"""Inputs shaped as public pages, one for each way in which a page can be misread."""

import json

import pytest

from tests.importer.importing import imported, refused
from tests.support import SHARED

FOLDER = SHARED / "samples/imports"
PATH = FOLDER / "expected.jsonl"
SAMPLES = [json.loads(line) for line in PATH.read_text().splitlines()] if PATH.exists() else []
pytestmark = pytest.mark.skipif(not SAMPLES, reason="the import samples are not here")


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["kind"])
def test_a_sample_gives_its_stack_or_its_refusal(sample):
    given = [FOLDER / sample["file"]], *sample["args"]
    if sample["kind"] == "prefill-decode":
        groups = imported(*given).spec.groups
        assert {one.role: one.hosts[0].devices for one in groups.values()} == {"prefill": [0], "decode": [1]}
        return
    if "refusal" in sample or sample["kind"] == "recipe-omni":
        told = refused(*given)
        assert all(word in told for word in sample.get("refusal") or sample["or_refusal"])
        assert not any(word in told for word in sample.get("refusal_absent", []))
        return
    result = imported(*given)
    spec, flags = result.spec, result.plan.head.launch.flags
    assert sample["model"] in (spec.model.path, spec.model.source and spec.model.source.repo)
    assert (len(spec.hosts), spec.serve.env.keys() - {"LD_PRELOAD"}) == (
        sample["nodes"],
        sample["env"].keys(),
    )
    assert spec.platform == sample.get("platform", spec.platform)
    assert spec.container.image == sample.get("image", spec.container.image)
    for name, value in sample["flags"].items():
        assert str(flags[name.removeprefix("no-")]) == str(False if name.startswith("no-") else value)
    assert not flags.keys() & set(sample.get("flags_absent", []))
    assert all(word in result.notes for word in sample.get("notes_contain", []))
    assert not any(word in result.notes for word in sample.get("notes_absent", []))
    assert all(word in result.text + result.notes for word in sample.get("keeps_or_notes", []))
