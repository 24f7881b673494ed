"""A model that is one GGUF file."""

import pytest

from lab.deployment import output_of
from tests.support import quick_config

pytestmark = pytest.mark.lab

FILE = "/data/single/model.gguf"


def test_it_is_copied_and_passes_the_preflight(deploy):
    c = deploy(quick_config(), pulumi=False)
    c.lab.on("head", f"mkdir /data/single && printf 'GGUF%0100d' 0 > {FILE}")
    c.configure(model={"path": FILE})

    for step in ("checks", "weights", "preflight"):
        printed = output_of(c.step_passes(step))

    assert c.lab.path("worker", FILE).read_bytes() == c.lab.path("head", FILE).read_bytes()
    assert "cannot open" not in printed
