"""Seeded property tests that combine link models, failures, mobility, energy and hosted cells."""

import invariants
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_scenarios import (
    REQUEST_COLUMNS,
    SCENARIOS,
    RandomChoicePolicy,
    generate_dicts,
    merge_dict_strategies,
    sample_values,
)

import fogsim
from fogsim.policies.fog import BUILT_IN

FAILURES = sample_values(
    {"up": {"exponential": 3}, "down": {"exponential": 1}},
    {"up": 2, "down": 1},
    {"outages": [{"at": 5, "lasts": 2}]},
    {"up": {"exponential": 4}, "down": 0.5, "outages": [{"at": 2, "lasts": 3}]},
)
ACCESS_MODELS = sample_values(
    {},
    {"model": "wifi", "bandwidth": 1e6},
    {"model": "wifi", "goodput": [1e6, 3e5, 2e5]},
    {"model": "shannon"},
    {"model": "shannon", "fading": True},
    {"model": "shannon", "fading": True, "coherence_time": 0.4},
).map(lambda settings: {f"links.access.{key}": value for key, value in settings.items()})
OTHER_OVERRIDES = generate_dicts(
    {},
    **{f"{key}.failures": FAILURES for key in ("fogs.f0", "links.access", "links.backbone", "links.cloud")},
    **{f"links.{kind}.sharing": sample_values("fair") for kind in ("access", "backbone", "cloud")},
    **{
        "devices.d0.mobility": sample_values({"speed": 150}, {"speed": {"uniform": [20, 90]}, "pause": 1}),
        "devices.d0.power": sample_values({"idle": 1, "busy": 2, "transmit": 1, "receive": 1}),
        "fogs.f0.power": sample_values({"busy": 20}),
        "fogs.f0.price": sample_values(1),
        "retries": sample_values(1, 3, {"limit": 2, "delay": 0}, {"limit": 3, "delay": 0.5}),
    },
)
OVERRIDES = merge_dict_strategies(ACCESS_MODELS, OTHER_OVERRIDES)
CELL = {"host": "f0-0", "users": 3, "episodes": 1, "slots": 4, "evaluation_slots": 2, "local_speed": 1e9}
CELL |= {"server_speed": "free", "tasks": {"input": 1e6, "cycles": 1e9}, "policy": "coin-flip"}
ONLINE_POLICIES = [
    *(name for name in BUILT_IN if name not in ("clairvoyant", "exact")),
    RandomChoicePolicy,
    RandomChoicePolicy,
    RandomChoicePolicy,
]


@settings(max_examples=150)
@given(SCENARIOS, OVERRIDES, st.booleans(), st.sampled_from(ONLINE_POLICIES))
def test_every_task_ends_once_and_nothing_leaks(document, overrides, with_cell, policy):
    simulation = fogsim.Simulation(
        document | {"cells": CELL if with_cell else None}, policy=policy, overrides=overrides
    )
    run = simulation.run()
    invariants.check_each_task_ends_once(run)
    invariants.check_node_capacity(run)
    invariants.check_resources_are_released(simulation.world)
    assert (run.breakdown >= 0).all(axis=None)
    assert np.array_equal(run.breakdown.drop(columns="total").sum(axis=1), run.tasks["ended"] - run.tasks["created"])
    assert run.link_series(step=3)["utilization"].between(-1e-9, 1 + 1e-9).all()
    assert run.fog_series(step=3)["load"].between(-1e-9, 1 + 1e-9).all()


@given(SCENARIOS, OVERRIDES)
def test_features_preserve_workload_and_resolved_scenario_reproduces_run(document, overrides):
    baseline, changed = fogsim.Simulation(document).run(), fogsim.Simulation(document, overrides=overrides).run()
    pd.testing.assert_frame_equal(baseline.tasks[REQUEST_COLUMNS], changed.tasks[REQUEST_COLUMNS])
    pd.testing.assert_frame_equal(fogsim.Simulation(changed.scenario).run().tasks, changed.tasks)


class LinkViewChecker(RandomChoicePolicy):
    """Holds each device's decision until the next tick, and checks the views of the links to all fogs in range."""

    tick = 0.5

    def setup(self, world):
        super().setup(world)
        self.held_decisions = []

    def at_device(self, decision):
        self.held_decisions.append(decision)
        return fogsim.HOLD

    def on_tick(self, world):
        decisions, self.held_decisions = self.held_decisions, []
        for decision in decisions:
            for fog in decision.fogs:
                link, same_link = decision.link(fog), world.link(decision.here, fog)
                assert (link.bandwidth, link.backlog, link.up) == (same_link.bandwidth, same_link.backlog, True)
                earliest_arrival = world.now + link.latency
                latest_arrival = earliest_arrival + link.backlog + decision.task.input / link.bandwidth
                assert earliest_arrival <= decision.predicted_arrival(fog)
                if world.scenario.links.access.model != "wifi":  # There, joining lowers the total goodput.
                    assert decision.predicted_arrival(fog) <= latest_arrival * (1 + 1e-9)
                assert world.link(fog, decision.here).bandwidth > 0
            assert all(decision.predicted_energy(node) >= 0 for node in decision.choices)
            decision.settle(super().at_device(decision))


@given(SCENARIOS, OVERRIDES)
def test_link_views_agree_with_predictions(document, overrides):
    simulation = fogsim.Simulation(document, policy=LinkViewChecker, overrides=overrides)
    invariants.check_each_task_ends_once(simulation.run())
    invariants.check_resources_are_released(simulation.world)


@given(SCENARIOS, OVERRIDES, FAILURES, st.sampled_from(ONLINE_POLICIES))
def test_retry_is_lost_only_when_outage_starts(document, overrides, failures, policy):
    overrides = {"links.cloud.failures": failures, "links.access.failures": failures} | overrides | {"retries": 2}
    run = fogsim.Simulation(document, policy=policy, overrides=overrides).run()
    losses = run.table("losses")
    lost_retries = losses[losses.duplicated("task") & (losses["reason"] != "out-of-range")]
    assert lost_retries["time"].isin(run.table("outages")["down"]).all()


@given(SCENARIOS, st.sampled_from(ONLINE_POLICIES))
def test_outage_after_last_event_has_no_effect(document, policy):
    late_outage = {"fogs.f0.failures": {"outages": [{"at": 1e9, "lasts": 1}]}}
    baseline, with_outage = (
        fogsim.Simulation(document, policy=policy, overrides=overrides).run().tasks for overrides in ({}, late_outage)
    )
    pd.testing.assert_frame_equal(baseline, with_outage[baseline.columns])


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("vehicular", {"duration": 40, "fogs.failures": {"up": {"exponential": 20}, "down": 5}}),
        ("hybrid", {"duration": 400, "cells.slots": 2, "cells.evaluation_slots": 3}),
    ],
)
def test_combined_features_are_stored_traced_and_reported(cli, working_directory, name, overrides):
    run = fogsim.run(name, overrides=overrides)
    loaded = fogsim.load(run.save("out"))
    for table in run.table_names:
        pd.testing.assert_frame_equal(loaded.table(table), run.table(table), check_categorical=False)
    task = run.tasks["retries"].idxmax() if "retries" in run.tasks else 0
    for arguments in (["report", "out"], ["trace", "out", "--task", task], ["trace", "out", "--export", "t.json"]):
        assert cli(*arguments).status == 0
    if name == "vehicular":
        assert "rsu-" in cli("trace", "out", "--event", "down").out
        assert "Outages" in (working_directory / "out" / "report.html").read_text()
