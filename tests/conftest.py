import os
import sys

import pytest

# The agent's tests also run on Python 3.7, which the rest of the project does not support.
if sys.version_info >= (3, 10):  # noqa: UP036
    from tests.fixtures import cluster, deploy, deploy_for_module  # noqa: F401

# Lab modules start before the other tests, and these first, so that no worker idles at the end.
LONGEST = ["real_vllm", "rolling", "members", "upgrade", "drivers", "stacks", "router", "drift", "healing"]


def _turn(item):
    name = item.path.stem[len("test_") :]
    if item.path.parent.name != "lab":
        return len(LONGEST) + 1
    return LONGEST.index(name) if name in LONGEST else len(LONGEST)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=_turn)
    for item in items:
        if not item.get_closest_marker("lab"):
            continue
        if os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="the lab needs root"))
        # A module's tests may share one lab, so they stay on one worker.
        item.add_marker(pytest.mark.xdist_group(item.module.__name__.rpartition(".")[2]))
