"""The cases of the validation page, with fewer tasks."""

import pytest
from queueing import compare_with_expected
from queueing_scheduling import SCHEDULING_CHECKS


@pytest.mark.parametrize("check", SCHEDULING_CHECKS, ids=lambda check: check.name)
def test_simulation_matches_theory_within_confidence_interval(check):
    expected, measured, error = compare_with_expected(check, tasks=2500, seeds=6, confidence=0.99)
    assert abs(measured - expected) <= error
    assert error < 0.5 * expected  # A wide confidence interval would accept any result.
