import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fogsim
from fogsim.policies.cell import BUILT_IN

SAMPLED_COLUMNS = ["rx_power", "input", "cycles", "local_speed", "server_speed"]
SMALL_CELL = {"users": 3, "episodes": 2, "slots": 5, "evaluation_slots": 4}


def make_overrides(**settings):
    return {f"cells.{key}": value for key, value in (SMALL_CELL | settings).items()}


def run_cell(policy="all-local", seed=1, **settings):
    return fogsim.run("col", policy=policy, seed=seed, overrides=make_overrides(**settings))


def sample_server_speeds(server_speed, slots):
    return run_cell(
        users=1, episodes=0, evaluation_slots=slots, server_speed=server_speed
    ).slots.server_speed.to_numpy()


class CallbackPolicy(fogsim.CellPolicy):
    def __init__(self, callback):
        self.callback = callback

    def decide(self, slot):
        return self.callback(slot)


class RecordingPolicy(fogsim.CellPolicy):
    def setup(self, cell):
        self.cell, self.decided_slots, self.outcomes, self.observed_indices = cell, [], [], []

    def decide(self, slot):
        self.decided_slots.append(slot)
        return [1] + [0] * (slot.users - 1)

    def learn(self, slot, offloaded, delays):
        self.outcomes.append((slot.index, offloaded.tolist(), delays.tolist()))

    def observe(self, slot, offloaded, delays):
        self.observed_indices.append(slot.index)


def test_metrics_match_hand_calculation():
    # With nothing to upload, one offloader takes 6e9 / 3e9 = 2 s, and the two others 6 s each.
    settings = {"tasks": {"input": 0, "cycles": 6e9}, "local_speed": "1 GHz", "server_speed": "3 GHz"}
    result = run_cell("greedy", **settings)
    assert result.metrics == pytest.approx(
        {"normalized_delay": 14 / 18, "cell_delay_mean": 14 / 3, "cell_offloaders_mean": 1, "cell_beneficial_users": 1}
    )
    # Split three ways, the server only equals the devices, so no user benefits.
    assert run_cell("all-offload", **settings).metrics == pytest.approx(
        {"normalized_delay": 1, "cell_delay_mean": 6, "cell_offloaders_mean": 3, "cell_beneficial_users": 0}
    )


def test_slot_numbering_and_duration():
    simulation = fogsim.Simulation("col", policy="greedy", overrides=make_overrides())
    assert simulation.progress == 0
    slots = simulation.run().slots
    first = slots[slots.user == 0]
    assert first.slot.tolist() == list(range(14))
    assert first.episode.tolist() == [1] * 5 + [2] * 5 + [3] * 4
    assert first.phase.tolist() == ["train"] * 10 + ["evaluate"] * 4
    assert simulation.env.now == pytest.approx((slots.cycles / slots.local_speed).groupby(slots.slot).max().sum())
    assert simulation.progress == 1


def test_episode_table_covers_training_and_metrics_cover_evaluation():
    result = run_cell("coin-flip")
    slots = result.slots.assign(local=lambda table: table.cycles / table.local_speed)
    sums = slots.groupby("episode")[["delay", "local"]].sum()
    expected = (sums.delay / sums.local).tolist()
    assert result.episodes.episode.tolist() == [1, 2]
    assert [*result.episodes.normalized_delay, result.metrics["normalized_delay"]] == pytest.approx(expected)


def test_learn_receives_training_delays_only():
    result = run_cell(RecordingPolicy())
    training = result.slots[result.slots.phase == "train"].groupby("slot")
    assert result.policy.outcomes == [(i, rows.offloaded.tolist(), rows.delay.tolist()) for i, rows in training]
    assert result.policy.observed_indices == list(range(14))
    assert [slot.training for slot in result.policy.decided_slots] == [True] * 10 + [False] * 4
    assert result.policy.cell.input_range == (5e5, 4e6)
    assert result.policy.cell.cycles_range == (4.8e8, 7.6e9)


@pytest.mark.parametrize("policy", BUILT_IN)
def test_slots_are_policy_independent_and_reproducible(policy):
    slots = run_cell(policy).slots
    pd.testing.assert_frame_equal(slots[SAMPLED_COLUMNS], run_cell().slots[SAMPLED_COLUMNS])
    pd.testing.assert_frame_equal(slots, run_cell(policy).slots)


def test_evaluation_depends_on_seed_not_training_length():
    evaluation = run_cell().slots[SAMPLED_COLUMNS].to_numpy()[30:]
    assert (run_cell(episodes=0).slots[SAMPLED_COLUMNS].to_numpy() == evaluation).all()
    assert (run_cell(episodes=0, seed=2).slots.rx_power != evaluation[:, 0]).all()


def test_server_speed_requires_clairvoyant():
    class ClairvoyantPolicy(RecordingPolicy):
        clairvoyant = True

    with pytest.raises(fogsim.PolicyError, match="server_speed is hidden"):
        run_cell(CallbackPolicy(lambda slot: slot.server_speed))
    policy = run_cell(RecordingPolicy(), server_speed=5_432_109_876).policy
    for view in (policy.cell, *policy.decided_slots):
        assert not any(np.any(np.equal(getattr(view, name), 5_432_109_876)) for name in view.__slots__)
    result = run_cell(ClairvoyantPolicy())
    assert [slot.server_speed for slot in result.policy.decided_slots] == result.slots.server_speed[::3].tolist()


def test_slot_arrays_are_read_only_and_table_is_writable():
    with pytest.raises(fogsim.PolicyError, match="read-only"):
        run_cell(CallbackPolicy(lambda slot: slot.rx_power.sort()))
    slots = run_cell().slots
    slots.loc[0, SAMPLED_COLUMNS] = 0.0
    assert not slots.loc[0, SAMPLED_COLUMNS].any()


def test_decide_accepts_simpy_event():
    simulation = fogsim.Simulation("col", policy=CallbackPolicy(None), overrides=make_overrides())
    simulation.policy.callback = lambda slot: simulation.env.timeout(0, value=slot.rx_power == slot.rx_power.max())
    pd.testing.assert_frame_equal(simulation.run().slots, run_cell("greedy").slots)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([True, False], r"shape \(2,\)"),
        ([[True, False, True]], r"shape \(1, 3\)"),
        (None, "not None"),
        (True, "not True"),
        ([0, 1, 2], "other than true and false"),
        ([0.2, 0.9, np.nan], "other than true and false"),
        (["yes", "no", "no"], "other than true and false"),
        ([[True], [], False], "ragged"),
    ],
)
def test_invalid_action_raises_policy_error(action, message):
    with pytest.raises(fogsim.PolicyError, match=f"CallbackPolicy, in slot 0.*each of 3 users.*{message}"):
        run_cell(CallbackPolicy(lambda slot: action))


def test_policy_exception_is_chained():
    with pytest.raises(fogsim.PolicyError, match=r"in slot 0.*ZeroDivisionError") as error_info:
        run_cell(CallbackPolicy(lambda slot: 1 / slot.index))
    assert isinstance(error_info.value.__cause__, ZeroDivisionError)


def test_offloading_without_signal_raises_policy_error():
    zero_signal = {"snr": 1e-300, "distance": 1e20}
    with pytest.raises(fogsim.PolicyError, match="made user 0 offload, which has no signal"):
        run_cell("all-offload", **zero_signal)
    for policy in ("optimal", "predictive"):
        assert run_cell(policy, **zero_signal).metrics["normalized_delay"] == 1


def test_rx_power_follows_rayleigh_fading_and_path_loss():
    # Twice the reference distance, with exponent 3, leaves an eighth of 10 dB.
    power = run_cell(users=100, evaluation_slots=100, distance="200 m").slots.rx_power
    assert stats.kstest(power, stats.expon(scale=10 / 8).cdf).pvalue > 0.01


def test_task_types_are_uniform_and_support_three_work_keys():
    tasks = [
        {"input": "8 kbit", "cycles_per_bit": 3},
        {"input": "8 kbit", "cycles_per_byte": 3},
        {"input": {"exponential": "1 kbit"}, "cycles": 7},
    ]
    slots = run_cell("col", users=30, evaluation_slots=100, tasks=tasks).slots
    counts = slots.cycles.value_counts()
    assert set(counts.index) == {24_000, 3000, 7}
    assert stats.chisquare(counts).pvalue > 0.01
    assert slots.input[slots.cycles == 7].mean() == pytest.approx(1000, rel=0.1)
    assert (slots.groupby("user").local_speed.nunique() == 1).all()
    assert (slots.groupby("slot").server_speed.nunique() == 1).all()


def test_server_drift_is_sinusoidal():
    speeds = sample_server_speeds({"drift": {"around": "6 GHz", "by": "50%", "period_slots": 4}}, 5)
    assert speeds == pytest.approx([6e9, 9e9, 6e9, 3e9, 6e9])


def test_server_switch_matches_rate_and_levels():
    speeds = sample_server_speeds({"switch": {"levels": ["2 GHz", "4 GHz", "8 GHz"], "mean_slots": 5}}, 5000)
    assert speeds[0] == 2e9
    assert np.mean(np.diff(speeds) != 0) == pytest.approx(1 / 5, rel=0.1)
    assert [np.mean(speeds == level) for level in (2e9, 4e9, 8e9)] == pytest.approx([1 / 3] * 3, abs=0.05)


def test_multiple_cells_are_independent_and_pooled():
    cell = SMALL_CELL | {"local_speed": 1e9, "server_speed": 6e9, "tasks": {"input": 1e6, "cycles": 1e9}}
    busy, idle = cell | {"name": "busy", "policy": "all-offload"}, cell | {"name": "idle", "policy": "all-local"}
    result = fogsim.run({"cells": [busy, idle]})
    power = {name: rows.rx_power.tolist() for name, rows in result.slots.groupby("cell")}
    assert power["busy"] != power["idle"] == fogsim.run({"cells": idle}).slots.rx_power.tolist()
    assert result.metrics["cell_offloaders_mean"] == 1.5
    assert result.episodes.cell.tolist() == ["busy", "busy", "idle", "idle"]


def test_stored_run_is_reproducible(tmp_path):
    first = run_cell("col", server_speed={"switch": {"levels": [2e9, {"uniform": [5e9, 7e9]}], "mean_slots": 3}})
    stored = fogsim.load(first.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(stored.slots, first.slots)
    pd.testing.assert_frame_equal(fogsim.run(stored.scenario).slots, first.slots)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"users": 0}, "users.*above zero"),
        ({"users": 5000, "episodes": 10**6}, "more than the 50,000,000 tasks"),
        ({"evaluation_slots": 0}, "evaluation_slots.*above zero"),
        ({"sick": True}, "did you mean 'sic'"),
        ({"bandwidth": "20 Mbit"}, "bandwidth"),
        ({"distance": "0 m"}, "distance.*above zero"),
        ({"distance": 1e-60}, "distance.*so near"),
        ({"tasks": []}, "at least one task"),
        ({"tasks": {"input": 1e6}}, "exactly one of cycles"),
        ({"tasks": {"input": 1e6, "cycles": {"choice": [0, 1]}}}, "cycles.*above zero"),
        ({"tasks": {"input": 0, "cycles_per_bit": 5}}, "input.*no work"),
        ({"server_speed": {"drift": {"around": 6e9, "by": 1, "period_slots": 9}}}, "drift.by"),
        ({"server_speed": {"switch": {"levels": [6e9], "mean_slots": 9}}}, "two levels"),
    ],
)
def test_invalid_settings_raise_scenario_error(settings, message):
    with pytest.raises(fogsim.ScenarioError, match=message):
        run_cell(**settings)
