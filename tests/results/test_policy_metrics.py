import pytest
from builders import make_scenario

import fogsim

CELL = {"users": 2, "episodes": 0, "evaluation_slots": 2, "local_speed": 1e9, "server_speed": 5e9}
CELL |= {"tasks": [{"input": 1e6, "cycles_per_bit": 100}]}


def make_fog_policy(metrics):
    class FogPolicy(fogsim.Policy):
        def at_device(self, decision):
            return decision.fogs[0]

        def metrics(self):
            return metrics

    return FogPolicy


def make_cell_policy(metrics):
    class CellPolicy(fogsim.CellPolicy):
        def decide(self, slot):
            return [False, False]

        def metrics(self):
            return metrics

    return CellPolicy


@pytest.mark.parametrize(
    "name", ["blocking", "energy_fog", "normalized_delay", "delay_lower_bound", "unstable", "seed", "delay_mean_low"]
)
def test_policy_metric_cannot_shadow_built_in_metric(name):
    for trace in (True, False):
        with pytest.raises(fogsim.PolicyError, match=f"'{name}'"):
            fogsim.run(make_scenario(), policy=make_fog_policy({name: 0.5}), trace=trace)
    with pytest.raises(fogsim.PolicyError, match=f"'{name}'"):
        fogsim.run({"cells": CELL}, policy=make_cell_policy({name: 0.5}))


def test_policy_metrics_are_reported_and_averaged_over_cells():
    cells = [CELL | {"name": f"cell{value}", "policy": make_cell_policy({"swaps": value})} for value in (1, 4)]
    metrics = fogsim.run(make_scenario(cells=cells), policy=make_fog_policy({"price_high": 7})).metrics
    assert (metrics["swaps"], metrics["price_high"]) == (2.5, 7)


def test_fog_and_cell_policy_cannot_report_same_metric():
    config = make_scenario(cells=CELL | {"policy": make_cell_policy({"swaps": 1})})
    with pytest.raises(fogsim.PolicyError, match="both return 'swaps'"):
        fogsim.run(config, policy=make_fog_policy({"swaps": 2}))
