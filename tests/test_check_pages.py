"""The manual lists every check."""

import re

import pytest

from tests.support import ROOT
from vllm_cluster.agent.checks import catalog


@pytest.mark.parametrize(("page", "ids"), [("checks", catalog.ALL), ("preflight", catalog.PREFLIGHT)])
def test_every_check_is_documented(page, ids):
    assert (
        set(re.findall(r"^\| `([\w-]+)` \| (?:error|warning)", (ROOT / f"docs/{page}.md").read_text(), re.M))
        == ids
    )
