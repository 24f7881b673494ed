"""How the benchmarks read an outage from a client's requests."""

import pytest

from benchmarks.rig import Traffic
from lab import LabError


def traffic(marks):
    """One request a second: + was answered, and - was lost."""
    return Traffic([(second, mark == "+") for second, mark in enumerate(marks)])


def test_an_outage_is_the_longest_gap_and_service_resumes_after_the_last_loss():
    seen = traffic("++---+-++")
    assert (seen.outage, seen.resumed, seen.lost) == (4, 7, 4)


@pytest.mark.parametrize("marks", ["+++---", "---+++", "+", ""])
@pytest.mark.parametrize("figure", ["outage", "resumed"])
def test_an_outage_that_is_open_at_either_end_gives_no_figure(marks, figure):
    with pytest.raises(LabError, match="no known length"):
        getattr(traffic(marks), figure)
