"""Fixtures that boot a lab for a stack, and take it down again."""

import contextlib

import pytest
import yaml

from lab import Lab
from tests.deployment import Deployment
from tests.support import ROOT, prefixed, stack_config


@contextlib.contextmanager
def _deployer(tmp_path_factory):
    with contextlib.ExitStack() as labs:

        def deploy(config, engine="emulated", **options):
            """`config` is a stack's keys, or the name of a shipped stack to use unedited."""
            folder = tmp_path_factory.mktemp("lab")
            if isinstance(config, str):
                stack_file, config = ROOT / f"Pulumi.{config}.yaml", stack_config(config)
            else:
                stack_file = folder / "Pulumi.test.yaml"
                stack_file.write_text(yaml.safe_dump({"config": prefixed(config)}, allow_unicode=True))
            lab = Lab.up(stack_file, engine=engine, directory=folder / "lab", **options)
            return Deployment(labs.enter_context(lab), config)

        yield deploy


@pytest.fixture
def deploy(tmp_path_factory):
    with _deployer(tmp_path_factory) as deploy:
        yield deploy


@pytest.fixture(scope="module")
def deploy_for_module(tmp_path_factory):
    with _deployer(tmp_path_factory) as deploy:
        yield deploy
