import os
import sys

import pytest

# The agent's tests also run on Python 3.7, which the rest of the project does not support.
if sys.version_info >= (3, 10):  # noqa: UP036
    from tests.fixtures import cluster, deploy, deploy_for_module  # noqa: F401


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.get_closest_marker("lab"):
            continue
        if os.geteuid() != 0:
            item.add_marker(pytest.mark.skip(reason="the lab needs root"))
        # A module's tests may share one lab, so they stay on one worker.
        item.add_marker(pytest.mark.xdist_group(item.module.__name__.rpartition(".")[2]))
