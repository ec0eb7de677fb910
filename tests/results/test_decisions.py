"""The decision table."""

import pytest
from hypothesis import given, settings
from pandas.testing import assert_frame_equal
from random_scenarios import SCENARIOS, sample_values
from small import make_linear_placement, make_small_scenario

import fogsim


@settings(max_examples=10)
@given(SCENARIOS, sample_values("hfco", "fran", "cog", "random", "earliest-start", "nearest"))
def test_recording_preserves_results(config, policy):
    unrecorded, recorded = (fogsim.run(config, policy=policy, record_decisions=enabled) for enabled in (False, True))
    assert_frame_equal(unrecorded.tasks, recorded.tasks, check_exact=True)
    assert_frame_equal(unrecorded.hops, recorded.hops, check_exact=True)
    assert repr(unrecorded.metrics) == repr(recorded.metrics)
    assert "decisions" not in unrecorded.table_names
    assert (recorded.decisions.groupby("decision")["chosen"].sum() == 1).all()


def test_candidate_state_is_recorded_at_decision_time(working_directory):
    class ScoringPolicy(fogsim.Policy):
        def setup(self, world):
            self.distant_fog = world.fogs[2]

        def at_device(self, decision):
            decision.score("preference", {decision.fogs[0]: decision.task.id, self.distant_fog: -1})
            return decision.fogs[0] if decision.task.id < 3 else fogsim.DROP

    row = make_linear_placement(3)
    row["devices"]["nearby"] = 2
    config = make_small_scenario([0, 1, 2, 3], **row, app={"runtime": 10}, cloud={"startup": 4})
    fogsim.run(config, policy=ScoringPolicy(), record_decisions=True).save("run")
    run = fogsim.load("run")
    candidates = run.explain(2).decisions.set_index("candidate")
    assert candidates.index.tolist() == ["fog-0", "fog-1", "cloud", "fog-2"]
    assert candidates.loc["fog-0", ["chosen", "queued", "running", "load", "score_preference"]].tolist() == [
        True,
        1,
        1,
        1,
        2,
    ]
    assert candidates["predicted_start"].tolist()[:3] == [20, 2, 6]
    assert candidates.loc["fog-2", ["allowed", "score_preference"]].tolist() == [False, -1]
    assert not run.explain(3).decisions["chosen"].any()


def test_deferred_decision_is_recorded_at_settle_time():
    class BatchPolicy(fogsim.Policy):
        tick = 5

        def setup(self, world):
            self.pending = []

        def at_device(self, decision):
            self.pending.append(decision)
            return fogsim.HOLD

        def on_tick(self, world):
            while self.pending:
                self.pending.pop(0).settle(world.fogs[0])

    rows = fogsim.run(make_small_scenario([1, 2]), policy=BatchPolicy(), record_decisions=True).decisions.query(
        "chosen"
    )
    assert rows[["asked", "time", "inbound_cpu"]].values.tolist() == [[1, 5, 0], [2, 5, 1e9]]


def test_reconsider_without_move_is_recorded():
    class ReconsideringPolicy(fogsim.Policy):
        tick = 3

        def at_device(self, decision):
            return decision.fogs[0]

        def on_tick(self, world):
            for task in world.fogs[0].waiting:
                world.reconsider(task).settle(task.node)

    run = fogsim.run(
        make_small_scenario([0, 1], app={"runtime": 4}), policy=ReconsideringPolicy(), record_decisions=True
    )
    rows = run.explain(1).decisions.query("chosen")
    assert rows[["time", "node", "predicted_start"]].values.tolist() == [[1, "device-0", 4], [3, "fog-0", 4]]


def test_hfco_selects_allowed_candidate_with_highest_q():
    rows = fogsim.run("hfco", overrides={"duration": 20}, record_decisions=True).decisions
    best = rows[rows["allowed"]].groupby("decision", sort=False)["score_q"].max()
    assert rows.loc[rows["chosen"], "score_q"].tolist() == pytest.approx(best.tolist())
    assert len(best) > 400 and rows.loc[rows["chosen"], "score_reward"].notna().all()
