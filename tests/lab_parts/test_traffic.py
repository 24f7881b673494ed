"""How the benchmarks read an outage from a client's requests."""

import pytest

from benchmarks.traffic import Traffic, losses
from lab import LabError


def traffic(marks, *streams):
    """One request a second: + was answered, and - was lost. A stream is its kind and its end."""
    answers = [(second, mark == "+") for second, mark in enumerate(marks)]
    return Traffic(answers, [{"kind": kind, "ended": ended} for kind, ended in streams])


def test_an_outage_is_the_longest_gap_and_service_resumes_after_the_last_loss():
    seen = traffic("++---+-++")
    assert (seen.outage, seen.resumed, seen.failed) == (4, 7, 4)


def test_only_a_whole_stream_within_the_outage_counts_as_its_drain():
    seen = traffic("++-----++", ("whole", 0), ("whole", 3), ("cut", 4), (503, 5), ("whole", 8))
    assert (seen.outage, seen.outage_after_drain, seen.failed, seen.cut) == (6, 4, 6, 1)
    assert traffic("++-----++", ("whole", 0), ("cut", 4)).outage_after_drain == 6


def test_one_cut_stream_in_any_round_misses_the_target():
    ours, theirs = [traffic("+-+"), traffic("+-+", ("cut", 1))], [traffic("+--+", ("unreachable", 1))]
    failed, cut = losses("a change", ours, theirs, "", may_cut=False)
    assert (failed.value, failed.baseline, cut.value, cut.baseline, cut.met) == (1, 3, 0.5, 0, False)


@pytest.mark.parametrize("marks", ["+++---", "---+++", "+", ""])
@pytest.mark.parametrize("figure", ["outage", "resumed"])
def test_an_outage_that_is_open_at_either_end_gives_no_figure(marks, figure):
    with pytest.raises(LabError, match="no known length"):
        getattr(traffic(marks), figure)
