import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sweeps import TINY_SCENARIO, make_study

import fogsim
from fogsim.results.statistics import (
    adjust_holm,
    compute_mean_interval,
    compute_median_interval,
    run_sign_test,
    run_t_test,
)


def test_mean_interval_matches_hand_calculation():
    half_width = 4.302653 / math.sqrt(3)  # Student's t for 2 degrees of freedom, from a table.
    assert compute_mean_interval([1, 2, math.nan, 3]) == pytest.approx((3, 2, 2 - half_width, 2 + half_width))


def test_too_few_seeds_give_nan_interval():
    assert np.array_equal(compute_mean_interval([7]), (1, 7, math.nan, math.nan), equal_nan=True)
    assert np.array_equal(compute_median_interval([1, 2, 3, 4, 50]), (5, 3, math.nan, math.nan), equal_nan=True)
    assert (
        math.isnan(compute_mean_interval([]).value)
        and math.isnan(run_t_test([1]))
        and math.isnan(run_sign_test([1, 2]))
    )


@pytest.mark.parametrize("seeds", [2, 5, 30])
def test_mean_interval_coverage(seeds):
    intervals = map(compute_mean_interval, np.random.default_rng(1).normal(3, 2, (3000, seeds)))
    assert np.mean([low <= 3 <= high for *_, low, high in intervals]) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("seeds", [6, 7, 10, 11, 30, 101])
def test_median_interval_coverage_with_infinite_mean(seeds):
    intervals = map(compute_median_interval, 1 / np.random.default_rng(1).random((2000, seeds)))  # Its median is 2.
    assert 0.94 <= np.mean([low <= 2 <= high for *_, low, high in intervals]) <= 0.995


def test_median_interval_matches_bootstrap():
    values = np.arange(101.0)
    resampled = stats.bootstrap((values,), np.median, method="percentile", random_state=1).confidence_interval
    assert compute_median_interval(values)[2:] == pytest.approx(tuple(resampled), abs=1)


def test_p_values_match_scipy_and_hand_calculation():
    a, b = np.random.default_rng(2).normal(size=(2, 12))
    assert run_t_test(a - b) == pytest.approx(stats.ttest_rel(a, b).pvalue)
    assert run_sign_test([1] * 7 + [-9, 0]) == pytest.approx(2 * (1 + 8) / 2**8)
    assert (run_t_test([0, 0]), run_t_test([0.1] * 3), run_sign_test([0] * 6)) == (1, 0, 1)
    assert adjust_holm([0.04, math.nan, 0.01, 0.03]) == pytest.approx([0.06, math.nan, 0.03, 0.06], nan_ok=True)


def test_run_does_not_import_scipy_stats():
    code = "import sys, fogsim; fogsim.Study, fogsim.run('hfco', overrides={'duration': 1}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fogsim.results.statistics" in modules and "scipy.stats" not in modules


def test_paired_comparison_removes_seed_variance():
    study = make_study({"a": [[10, 20, 30, 40]], "b": [[11, 21.1, None, 40.9]], "c": [[20, 10, 40, 30]]})
    b, c = study.compare().to_dict("records")
    assert (b["policy"], b["against"], b["seeds"], b["significant"]) == ("b", "a", 3, True)
    assert (b["difference"], b["high"]) == pytest.approx((1, 1 + 4.302653 * 0.1 / math.sqrt(3)))
    assert (c["difference"], c["significant"]) == (0, False)
    assert study.compare("b")["difference"][0] == pytest.approx(-1)
    assert study.summary()["seeds"].tolist() == [4, 3, 4] and "1 of 12 runs" in study.notices[0]
    with pytest.raises(fogsim.ResultsError, match="never 'd'"):
        study.compare("d")


def test_compare_controls_family_wise_error_rate():
    draws = np.random.default_rng(3).normal(size=(100, 4, 6, 5)).tolist()
    studies = [make_study(dict(zip("abcd", samples, strict=True)), xs=range(6)) for samples in draws]
    assert np.mean([study.compare()["significant"].any() for study in studies]) <= 0.1


def test_heavy_tailed_metric_uses_median():
    study = make_study({"a": [[1, 2, 3, 4, 5, 6, 700]]}, "normalized_delay")
    row = study.summary().iloc[0]
    assert (row["normalized_delay"], row["normalized_delay_median"], row["normalized_delay_median_low"]) == (103, 4, 1)
    assert study.estimates("normalized_delay")["value"][0] == 4


def test_intervals_stay_in_metric_range():
    vary = {"policy": ["priced", "nearest", "fsync"]}
    summary = fogsim.sweep("hfco", vary=vary, seeds=2, overrides={"duration": 20}, jobs=1).summary()
    assert summary[["cloud_share_low", "delay_mean_low"]].min().min() >= 0
    assert summary.fog_share_high.max() <= 1


@pytest.mark.parametrize(
    ("metric", "interval", "difference_interval"),
    [
        ("blocking", [0, 1], [-1, 1]),
        ("delay_mean", [0, 0.5 + 5.0825], [-10.165, 10.165]),
        ("beneficial_users", [0, 3], [-3, 3]),
        ("policy_reward", [0.5 - 5.0825, 0.5 + 5.0825], [-10.165, 10.165]),
    ],
)
def test_intervals_and_differences_are_clipped_to_metric_range(metric, interval, difference_interval):
    # Student's t for 1 degree of freedom is 12.7062, and the standard errors are 0.4 and 0.8.
    study = make_study({"a": [[0.1, 0.9]], "b": [[0.9, 0.1]]}, metric, upper_bounds={"beneficial_users": 3})
    assert study.estimates(metric).loc[0, ["low", "high"]].tolist() == pytest.approx(interval, abs=1e-3)
    assert study.compare().loc[0, ["low", "high"]].tolist() == pytest.approx(difference_interval, abs=1e-3)


def test_beneficial_users_interval_ends_at_device_count():
    summary = fogsim.sweep(TINY_SCENARIO, seeds=2, overrides={"apps.deadline": 2}, jobs=1).summary()
    assert summary["beneficial_users"][0] < summary["beneficial_users_high"][0] == 3


def test_intervals_cover_poisson_task_count():
    study = fogsim.sweep(TINY_SCENARIO, seeds=60, jobs=1)  # 3 devices x 0.5/s x 10 s make 15 tasks on average.
    intervals = map(compute_mean_interval, study.runs["tasks"].to_numpy().reshape(20, 3))
    assert sum(low <= 15 <= high for *_, low, high in intervals) >= 16
