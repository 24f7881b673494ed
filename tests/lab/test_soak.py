"""The soak of `make bench`, in short."""

import pytest

from benchmarks import soak

pytestmark = pytest.mark.lab


def test_random_faults_all_heal_and_leave_no_process():
    assert soak.soak(6) == (6, 0)


def test_saturating_load_restarts_nothing():
    assert soak.under_load(10) == 0
