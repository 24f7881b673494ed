"""A first start does not wait for the image's vLLM to be asked, and loses none of its findings."""

import pytest

from tests.support import quick_config

pytestmark = pytest.mark.lab


def test_a_misspelt_flag_is_named_after_the_start_and_refused_before_the_next(deploy):
    cluster = deploy(quick_config())

    with cluster.configured(serve={"args": {"max-modle-len": 512}}):
        printed = " ".join(cluster.up_fails().split())
    assert "The nearest is --max-model-len" in printed and "The service did not come up" in printed

    cluster.up()
    assert cluster.ask()
    assert not cluster.lab.path("head", f"{cluster.plan.head.folder}.host/postponed.json").exists()

    starts = cluster.starts()
    cluster.configure(serve={"args": {"max-modle-len": 512}})
    assert "The running service was not touched" in cluster.up_fails()
    assert cluster.starts() == starts
