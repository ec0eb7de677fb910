import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import fogsim
from fogsim.cell.slot import CellView, Slot
from fogsim.policies.cell.action_table import ActionTable
from fogsim.policies.cell.col import Col
from fogsim.policies.cell.col_sorted import ColSorted
from fogsim.policies.cell.predictive import AdaptiveMean
from fogsim.policies.cell.shared_weights import SharedWeights
from fogsim.policies.cell.tiles import TileCoder

REFERENCE = runpy.run_path(str(Path(__file__).parents[3] / "analysis" / "benchmarks" / "cell.py"))


def run_cell(policy, **settings):
    settings = {"episodes": 0, "evaluation_slots": 300} | settings
    return fogsim.run("col", policy=policy, overrides={f"cells.{key}": value for key, value in settings.items()})


def measure_optimality_gap(policy, **settings):
    optimal_delay = run_cell("optimal", **settings).metrics["normalized_delay"]
    return run_cell(policy, **settings).metrics["normalized_delay"] / optimal_delay - 1


def make_cell_view(users):
    return CellView(users, 1, 100, np.full(users, 10.0), (1e6, 5e6), (1e9, 9e9))


def make_slot(power, bits, cycles, episode=1, training=True):
    arrays = (np.array(values, float) for values in (power, bits, cycles, [1e9] * len(power)))
    return Slot(0, episode, training, 20e6, True, *arrays)


def set_up_policy(policy, users):
    policy.rng = np.random.default_rng(1)
    policy.setup(make_cell_view(users))
    return policy


def test_baseline_actions_match_definitions():
    slots = run_cell("greedy").slots
    assert (slots.offloaded == (slots.rx_power == slots.groupby("slot").rx_power.transform("max"))).all()
    assert not run_cell("all-local").slots.offloaded.any()
    assert run_cell("all-offload").slots.offloaded.all()
    assert run_cell("coin-flip").slots.offloaded.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("sic", [True, False])
def test_optimal_matches_enumeration_at_unequal_distances(sic):
    settings = {"users": 6, "sic": sic, "evaluation_slots": 100, "distance": {"uniform": ["20 m", "300 m"]}}
    assert measure_optimality_gap(REFERENCE["Enumeration"], **settings) == pytest.approx(0, abs=1e-12)


def test_step_limit_raises_error_or_adds_notice():
    settings = {"users": 60, "sic": False, "server_speed": "100 GHz", "evaluation_slots": 3}
    with pytest.raises(fogsim.PolicyError, match="could not prove the optimum of slot 0"):
        run_cell({"name": "optimal", "max_steps": 2000}, **settings)
    result = run_cell({"name": "optimal", "max_steps": 2000, "allow_unproved": True}, **settings)
    assert "left 3 slots unproved" in result.notices[0]
    assert "reached max_steps in 2 slots" in run_cell({"name": "predictive", "max_steps": 2000}, **settings).notices[0]


def test_predictive_estimates_constant_speed_from_one_slot():
    settings = {"server_speed": "4 GHz", "episodes": 1, "slots": 1}
    assert run_cell("predictive", **settings).policy.cycle_time.value == pytest.approx(1 / 4e9, rel=1e-9, abs=0)
    assert measure_optimality_gap("predictive", **settings) == pytest.approx(0, abs=1e-9)


def test_predictive_is_near_optimal_with_1000_users():
    assert 0 <= measure_optimality_gap("predictive", users=1000, episodes=1, slots=5, evaluation_slots=10) < 0.001


def test_predictive_tracks_drift_only_if_enabled():
    drift = {"around": {"uniform": ["5 GHz", "7 GHz"]}, "by": 0.6, "period_slots": 1000}
    settings = {"server_speed": {"drift": drift}, "episodes": 1, "slots": 250, "evaluation_slots": 1000}
    assert measure_optimality_gap("predictive", **settings) < 0.01
    assert measure_optimality_gap({"name": "predictive", "track": False}, **settings) > 0.05


def test_predictive_probe_detects_server_recovery():
    settings = {"server_speed": {"switch": {"levels": ["0.3 GHz", "6 GHz"], "mean_slots": 400}}}
    slots = run_cell("predictive", evaluation_slots=2000, **settings).slots
    slots = slots.groupby("slot").agg(speed=("server_speed", "first"), used=("offloaded", "any"))
    assert slots.used[slots.speed < 1e9].mean() < 0.1
    missed = (slots.speed > 1e9) & ~slots.used
    assert 0 < missed.groupby((~missed).cumsum()).sum().max() <= 20


def test_adaptive_mean_averages_noise_and_tracks_step_change():
    estimator, rng = AdaptiveMean(), np.random.default_rng(1)
    for value in rng.normal(10, 1, 2000):
        estimator.add_sample(value)
    assert estimator.value == pytest.approx(10, abs=0.1)
    for value in rng.normal(30, 1, 10):
        estimator.add_sample(value)
    assert estimator.value == pytest.approx(30, abs=3)


def test_tile_indices_match_formula():
    rng = np.random.default_rng(1)
    power, bits, cycles = 10 * rng.exponential(size=200), rng.uniform(0, 6e6, 200), rng.uniform(0, 1e10, 200)
    tiles = TileCoder(make_cell_view(200), 32, 3, scales_per_user=True).find_active_tiles(
        make_slot(power, bits, cycles)
    )
    states = np.clip([(bits - 1e6) / 4e6, (cycles - 1e9) / 8e9, (10 * np.log10(power / 10) + 20) / 25], 0, 1)
    for user, state in enumerate(states.T):
        for n in range(32):
            x, y, z = (math.floor(2 * u + c * n % 32 / 32) for u, c in zip(state, (1, 3, 5), strict=True))
            assert tiles[user, n] == 27 * n + x + 3 * y + 9 * z


def test_action_table_matches_dense_table_across_blocks():
    rng, table, dense = np.random.default_rng(1), ActionTable(40, 4, 3), REFERENCE["DenseTable"](3, 40)
    for _ in range(200):
        active, action, target = 10 * np.arange(4) + rng.integers(10, size=4), rng.random(3) < 0.5, rng.random()
        table.update_weights(active, action, target, 0.1)
        dense.update_weights(active, action, target, 0.1)
    expected = dict(zip(dense.actions, dense.compute_values(active), strict=True))
    assert len(table.blocks) == 3
    assert table.compute_values(active) == pytest.approx(
        [expected[tuple(action)] for action in table.actions], abs=1e-5
    )


def test_shared_weights_match_plain_implementation():
    rng, shared, reference = np.random.default_rng(1), SharedWeights(40, 4), REFERENCE["SparseVector"]()
    for _ in range(200):
        active = 10 * np.arange(4)[:, None] + [0, 5] + rng.integers(5, size=(4, 2))
        action, target = rng.random(4) < 0.5, rng.random()
        shared.update_weights(active, action, target, 0.1)
        reference.update_weights(active, action, target, 0.1)
        assert shared.compute_values(active) == pytest.approx(reference.compute_values(active), abs=1e-5)
    assert [action.tolist() for action in shared.actions] == reference.actions


def test_col_shares_weights_between_actions():
    col, slot = set_up_policy(Col(cap=2), 3), make_slot([10] * 3, [1e6] * 3, [2e9, 3e9, 1e9], training=False)
    # The target is 6 + 3 + 1 s, with 50 s capped at twice the longest local time. Each user's 32 weights gain 0.32.
    col.learn(slot, np.array([True, False, False]), np.array([50.0, 3.0, 1.0]))
    # The second action shares only user 2's local weights with the first, so its error is 4 - 0.32.
    col.learn(slot, np.array([False, True, False]), np.array([2.0, 1.0, 1.0]))
    gain = 0.032 * (4 - 0.32)
    assert col.joint.compute_values(col.encode_state(slot).features) == pytest.approx([0.96 + gain, 0.32 + 3 * gain])
    assert col.decide(slot).tolist() == [False, True, False]


def test_col_per_action_updates_match_hand_calculation():
    col, slot = set_up_policy(Col(weights="per-action"), 2), make_slot([10, 10], [1e6, 1e6], [2e9, 3e9], training=False)
    # The offloader's 50 s are capped at twice the longest local time, and 32 weights each move by alpha x the error.
    col.learn(slot, np.array([True, False]), np.array([50.0, 3.0]))
    assert col.compute_user_values(col.encode_state(slot)) == pytest.approx(np.array([[0, 0.032 * 3], [0.032 * 6, 0]]))
    col.learn(slot, np.array([False, True]), np.array([2.0, 0.5]))
    # The joint learner has 64 active weights. Its targets are 9 s and 2.5 s of the 5 s that local runs would take,
    # and its offset is first 1, the cost of staying local, and then the lowest cost seen.
    assert col.offset == 0.5
    assert col.joint.compute_values(col.encode_state(slot).features) == pytest.approx([0.064 * (1.8 - 1), 0])
    assert col.decide(slot).tolist() == [False, True]


def test_discount_adds_minimum_q_of_next_state():
    col, slot = set_up_policy(Col(discount=0.5), 1), make_slot([10], [1e6], [2e9])
    col.user_weights[0], col.user_weights[1] = 3 / 32, 1 / 32
    for _ in range(2):  # the first update waits for the second state
        col.learn(slot, np.array([False]), np.array([2.0]))
    assert col.compute_user_values(col.encode_state(slot))[:, 0] == pytest.approx([3 + 0.032 * (2 + 0.5 * 1 - 3), 1])


def test_col_exploration_rate_combines_both_epsilons():
    # The joint learner knows only "local" and the user's learner prefers "offload".
    col, slot = set_up_policy(Col(), 1), make_slot([10], [1e6], [2e9], episode=5)
    col.learn(slot, np.array([False]), np.array([2.0]))
    epsilon = 0.9**5
    share = np.mean([col.decide(slot)[0] for _ in range(4000)])
    assert share == pytest.approx(epsilon * (1 - epsilon / 2), abs=0.02)


def test_col_sorted_minimizes_q_over_all_actions():
    policy, rng = set_up_policy(ColSorted(), 5), np.random.default_rng(2)
    for _ in range(20):
        slot = make_slot(10 * rng.exponential(size=5), rng.uniform(1e6, 5e6, 5), rng.uniform(1e9, 9e9, 5), 1, False)
        policy.user_weights[0] = rng.random(policy.user_weights.shape[1])
        policy.shared_weights[:] = rng.random(policy.shared_weights.shape) + rng.uniform(-0.03, 0.15)
        state = policy.encode_state(slot)
        local = policy.user_weights[0][state.features].sum(axis=1)
        actions = np.array(REFERENCE["DenseTable"](5, 0).actions)
        q = [local[~a].sum() + policy.shared_weights[a.sum() - 1][state.tiles[a]].sum() for a in actions]
        assert policy.decide(slot).tolist() == actions[np.argmin(q)].tolist()


def test_col_sorted_supports_large_offloader_counts():
    settings = {"users": 20, "server_speed": "1000 GHz", "tasks": {"input": 0, "cycles": 1e9}, "evaluation_slots": 10}
    assert run_cell("col-sorted", episodes=5, slots=100, **settings).metrics["cell_offloaders_mean"] == 20


@pytest.mark.parametrize(("policy", "users", "limit"), [("col", 3, 0.15), ("col", 8, 0.15), ("col-sorted", 8, 0.03)])
def test_learners_approach_optimum(policy, users, limit):
    settings = {"users": users, "episodes": 25, "slots": 150}
    assert measure_optimality_gap(policy, **settings) < limit < measure_optimality_gap("greedy", users=users) / 2


@pytest.mark.parametrize("policy", ["col", "col-sorted"])
def test_evaluation_leaves_weights_unchanged(policy):
    short, long = (run_cell(policy, users=4, episodes=2, slots=50, evaluation_slots=count).policy for count in (1, 50))
    assert (short.user_weights == long.user_weights).all()
    assert short.rng.random() == long.rng.random()


@pytest.mark.parametrize(("weights", "last_target"), [("shared", 300), ("per-action", 1.5)])
def test_col_step_limit_prevents_divergence(weights, last_target):
    col, slot = set_up_policy(Col(weights=weights), 100), make_slot([10] * 100, [1e6] * 100, [2e9] * 100)
    for delay in [1.0, 3.0] * 50:
        col.learn(slot, np.ones(100, bool), np.full(100, delay))
    assert col.offset + col.joint.compute_values(col.encode_state(slot).features)[0] == pytest.approx(
        last_target, rel=5e-4
    )


def test_col_rejects_excess_memory_and_unstable_alpha():
    with pytest.raises(fogsim.PolicyError, match=r"would need 1\d\.\d GB for 1000 users"):
        run_cell({"name": "col", "weights": "per-action"}, users=1000, episodes=2, slots=2000, evaluation_slots=1)
    with pytest.raises(fogsim.PolicyError, match=r"would need 13\.8 GB for 2000 users"):  # 4 B x 864 x 2000 x 2001
        run_cell("col", users=2000, evaluation_slots=1)
    with pytest.raises(fogsim.PolicyError, match="overshoots"):
        run_cell({"name": "col", "alpha": 0.5})


def test_stored_shared_weights_reproduce_evaluation(tmp_path):
    overrides = {"cells.users": 5, "cells.episodes": 2, "cells.slots": 50, "cells.evaluation_slots": 50}
    trained = fogsim.train("col", episodes=1, overrides=overrides)
    stored = {"name": "col", "file": trained.save(tmp_path / "col.npz")}
    expected, loaded = (fogsim.run("col", policy=policy, overrides=overrides) for policy in (trained.policy, stored))
    assert loaded.slots.equals(expected.slots)
    assert loaded.slots.groupby("slot").offloaded.agg(tuple).nunique() > 1
