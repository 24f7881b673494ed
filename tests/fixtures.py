"""Fixtures that boot a lab for a stack, and take it down again."""

import contextlib
import shutil

import pytest

from lab import pip_cache
from lab.deployment import deployed
from tests.deployment import Deployment
from tests.support import quick_config


@contextlib.contextmanager
def _deployer(tmp_path_factory):
    pip = shutil.copy(pip_cache.__file__, tmp_path_factory.getbasetemp())
    with contextlib.ExitStack() as labs:

        def deploy(config, engine="emulated", **options):
            """`config` is a stack's keys, or the name of a shipped stack to use unedited."""
            folder = tmp_path_factory.mktemp("lab")
            cluster = labs.enter_context(
                deployed(Deployment, config, folder, "test", engine=engine, **options)
            )
            (cluster.lab.project / "pip.py").symlink_to(pip)
            return cluster

        yield deploy


@pytest.fixture
def deploy(tmp_path_factory):
    with _deployer(tmp_path_factory) as deploy:
        yield deploy


@pytest.fixture(scope="module")
def deploy_for_module(tmp_path_factory):
    with _deployer(tmp_path_factory) as deploy:
        yield deploy


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    """Two hosts that serve."""
    cluster = deploy_for_module(quick_config())
    cluster.up()
    return cluster
