import pytest
from queueing import CHECKS, compare_with_expected


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_simulation_matches_theory_within_confidence_interval(check):
    expected, measured, error = compare_with_expected(check, tasks=8000, seeds=10, confidence=0.995)
    assert abs(measured - expected) <= error
    assert error < 0.2 * expected  # A wide confidence interval would accept any result.
