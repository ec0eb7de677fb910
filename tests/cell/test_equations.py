"""The equations and the solver, against worked slots and a plain implementation."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fogsim.cell.slot import Slot
from fogsim.cell.solver import _Search, solve_slot

TEST_DIRECTORY = Path(__file__).parent
CASES = json.loads((TEST_DIRECTORY / "slot_cases.json").read_text())
REFERENCE = runpy.run_path(str(TEST_DIRECTORY.parents[1] / "analysis" / "benchmarks" / "cell.py"))
MAX_STEPS = 10**6


def make_slot(power, bits, cycles, local_speed, sic, bandwidth=20e6):
    return Slot(0, 1, True, bandwidth, sic, *(np.array(values, float) for values in (power, bits, cycles, local_speed)))


def make_random_slot(rng, users, sic):
    bits, cycles_per_bit = np.array([(4e6, 330), (5e5, 960), (4e6, 1900), (5e5, 2100)])[rng.integers(4, size=users)].T
    return make_slot(
        10 * rng.exponential(size=users), bits, bits * cycles_per_bit, rng.uniform(0.9e9, 1.1e9, users), sic
    )


def compute_total_delay(slot, offloaded, server_speed):
    return sum(REFERENCE["compute_plain_delays"](REFERENCE["PlainSlot"](slot), offloaded, server_speed))


def compute_min_total_delay(slot, server_speed):
    return compute_total_delay(slot, REFERENCE["enumerate_best"](slot, server_speed), server_speed)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"][:40])
def test_slots_match_worked_examples(case):
    inputs = case["inputs"]
    power, server_speed = np.array(inputs["rx_power"]) / inputs["noise"], inputs["server_hz"]
    slot = make_slot(power, inputs["bits"], inputs["cycles"], inputs["local_hz"], inputs["sic"], inputs["bandwidth_hz"])
    rates, delays = slot.rates_and_delays(np.array(case["decision"], bool), server_speed)
    assert rates == pytest.approx(case["rates_bps"], rel=1e-9)
    assert delays == pytest.approx(case["delays_s"], rel=1e-9)
    assert delays.sum() == pytest.approx(case["total_s"], rel=1e-9)
    best, proved = solve_slot(slot, server_speed, MAX_STEPS)
    assert proved
    assert best.tolist() == case["optimal_decision"]
    assert slot.rates_and_delays(best, server_speed)[1].sum() == pytest.approx(case["optimal_total_s"], rel=1e-9)


@st.composite
def generate_slots(draw):
    """Powers span 70 dB, as at unequal distances, and few distinct values make ties common."""
    users = draw(st.integers(1, 7))

    def draw_per_user(values):
        return draw(st.lists(values, min_size=users, max_size=users))

    return make_slot(
        draw_per_user(st.sampled_from([2.0, 10.0]) | st.floats(-3, 4).map(lambda exponent: 10**exponent)),
        draw_per_user(st.sampled_from([0, 5e5, 4e6]) | st.floats(1e4, 4e7)),
        draw_per_user(st.sampled_from([1e9, 7.6e9]) | st.floats(1e8, 1e10)),
        draw_per_user(st.just(1e9) | st.floats(2e8, 3e9)),
        draw(st.booleans()),
    )


SERVER_SPEEDS = st.sampled_from([5e8, 1e9, 3e9, 6e9, 2e10, 1e12])


@given(generate_slots(), SERVER_SPEEDS, st.integers(0, 127))
def test_delays_match_reference_equations(slot, server_speed, bits):
    offloaded = (bits >> np.arange(slot.users) & 1).astype(bool)
    expected = REFERENCE["compute_plain_delays"](REFERENCE["PlainSlot"](slot), offloaded, server_speed)
    assert slot.rates_and_delays(offloaded, server_speed)[1] == pytest.approx(expected, rel=1e-7)


@settings(max_examples=150)
@given(generate_slots(), SERVER_SPEEDS)
def test_solver_matches_enumeration(slot, server_speed):
    best, proved = solve_slot(slot, server_speed, MAX_STEPS)
    assert proved
    assert compute_total_delay(slot, best, server_speed) == pytest.approx(
        compute_min_total_delay(slot, server_speed), rel=1e-9
    )


@pytest.mark.parametrize("sic", [True, False])
@pytest.mark.parametrize("server_speed", [6e9, 2e10, 1e11])
def test_solver_matches_enumeration_with_ten_users(sic, server_speed):
    rng = np.random.default_rng(1)
    for _ in range(15):
        slot = make_random_slot(rng, 10, sic)
        assert compute_total_delay(
            slot, solve_slot(slot, server_speed, MAX_STEPS).offloaded, server_speed
        ) == pytest.approx(compute_min_total_delay(slot, server_speed))


def test_tangent_bound_preserves_optimum(monkeypatch):
    rng = np.random.default_rng(5)
    slots = [make_random_slot(rng, 40, sic=False) for _ in range(20)]
    bounded_solutions = [solve_slot(slot, 9e9, MAX_STEPS) for slot in slots]
    monkeypatch.setattr("fogsim.cell.solver.comb", lambda *_: 0)
    for slot, (offloaded, proved) in zip(slots, bounded_solutions, strict=True):
        assert proved
        assert offloaded.tolist() == solve_slot(slot, 9e9, MAX_STEPS).offloaded.tolist()


def test_tangent_bound_is_valid_and_tight():
    rng, min_gap = np.random.default_rng(2), np.inf
    for _ in range(300):
        size = int(rng.integers(2, 6))
        # Strong, equal signals and similar inputs come closest to the bound.
        spread = rng.choice([0.01, 1])
        power, bits = 1e4 * rng.lognormal(0, spread, size), 4e6 * rng.lognormal(0, spread, size)
        search = _Search(make_slot(power, bits, [1e9] * size, [1e9] * size, False), 6e9, MAX_STEPS)
        user_bounds, _, max_slope = search._compute_tangent_bounds(size, [(0.0, user) for user in range(size)])
        min_gap = min(min_gap, search.compute_cost(list(range(size)), size) - (sum(user_bounds) - max_slope))
    assert 0 <= min_gap < 0.01


def test_sic_rates_sum_to_channel_capacity():
    slot = make_random_slot(np.random.default_rng(3), 30, sic=True)
    rates, _ = slot.rates_and_delays(np.ones(30, bool), 6e9)
    assert rates.sum() == pytest.approx(20e6 * np.log2(1 + slot.rx_power.sum()))


def test_extreme_power_ratio_keeps_precision():
    slot = make_slot([1e20, 3.0], [1, 1], [1, 1], [1, 1], sic=False, bandwidth=1.0)
    rates, _ = slot.rates_and_delays(np.ones(2, bool), 1.0)
    assert rates == pytest.approx([np.log2(1e20 / 4), 3e-20 / np.log(2)], rel=1e-9, abs=0)


def test_solver_keeps_zero_power_user_local():
    slot = make_slot([0.0, 3.0], [4e6, 4e6], [6e9, 6e9], [1e9, 1e9], sic=True)
    assert solve_slot(slot, 6e9, MAX_STEPS).offloaded.tolist() == [False, True]


def test_step_limit_gives_unproved_near_optimal_action():
    slot = make_random_slot(np.random.default_rng(4), 12, sic=False)
    offloaded, proved = solve_slot(slot, 6e10, 1000)
    assert not proved
    assert compute_total_delay(slot, offloaded, 6e10) < 1.02 * compute_min_total_delay(slot, 6e10)
