import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from small import make_small_scenario

import fogsim

FOG_POSITIONS = [[0, 0], [100, 0], [1000, 0]]


def make_nomadic_scenario(dwell, times=(1,), fog_count=2, devices=None, **options):
    fogs = {"count": fog_count, "cpus": 9, "placement": FOG_POSITIONS[:fog_count]}
    devices = {"nearby": 1, "mobility": {"model": "nomadic", "dwell": dwell}} | (devices or {})
    return make_small_scenario(times, fogs=fogs, devices=devices, **options)


def test_device_jumps_after_dwell_and_result_is_handed_over():
    app = {"runtime": 2, "output": 1e5}
    scenario = make_nomadic_scenario(10, [1, 9, 10, 25], devices={"placement": [[90, 5]]}, app=app, duration=26)
    run = fogsim.run(scenario)
    assert run.tasks["node"].tolist() == ["fog-1", "fog-1", "fog-0", "fog-1"]
    assert_allclose(run.tasks["completed"], [3.1, 11.2, 12.1, 27.1])
    assert run.events.query("event == 'handover'")[["time", "node", "peer"]].values.tolist() == [[11, "fog-1", "fog-0"]]
    assert run.table("tracks")[["time", "x"]].values.tolist() == [
        [0, 100],
        [10, 100],
        [10, 0],
        [20, 0],
        [20, 100],
        [30, 100],
    ]


def test_dwell_follows_distribution_and_targets_are_uniform():
    scenario = make_nomadic_scenario({"exponential": 2}, fog_count=3, devices={"count": 20}, duration=200)
    tracks = fogsim.run(scenario).table("tracks")
    steps = tracks.groupby("device", observed=True)[["time", "x"]].diff().dropna()
    dwells, jumps = steps.loc[steps["x"] == 0, "time"], steps[steps["x"] != 0]
    assert (jumps["time"] == 0).all()
    assert abs(len(dwells) - len(jumps)) <= 20  # No jump leads to the same fog.
    assert stats.kstest(dwells, "expon", (0, 2)).pvalue > 0.001
    pair_counts = jumps["x"].value_counts()
    assert len(pair_counts) == 6
    assert stats.chisquare(pair_counts).pvalue > 0.001


def test_device_jumps_only_between_attached_fogs():
    scenario = make_nomadic_scenario(5, np.arange(1, 30, 5).tolist(), devices={"attach": "edge"})
    scenario["fogs"] = [{"name": "core", "placement": [[50, 0]], "cpu_speed": 1e9}, scenario["fogs"] | {"name": "edge"}]
    assert fogsim.run(scenario).tasks["node"].value_counts().loc[["edge-0", "edge-1"]].tolist() == [3, 3]


def test_dwell_by_group_replaces_dwell():
    mobility = {"dwell": 10, "dwell_by_group": {"cafe": 30}}
    scenario = make_nomadic_scenario(1, devices={"placement": [[0, 0]], "mobility": mobility})
    scenario["fogs"] = [
        {"name": name, "placement": [[x, 0]], "cpu_speed": 1e9} for name, x in (("kiosk", 0), ("cafe", 9))
    ]
    assert fogsim.run(scenario).table("tracks")["time"].unique().tolist() == [0, 10, 40, 50, 80, 90, 120]


def test_start_fog_is_uniform_by_default():
    run = fogsim.run(make_nomadic_scenario(1000, fog_count=3, devices={"count": 300}))
    counts = run.nodes.query("kind == 'device'")["x"].value_counts()
    assert sorted(counts.index) == [0, 100, 1000]
    assert stats.chisquare(counts).pvalue > 0.001
    assert sorted(run.tasks["node"].value_counts())[-3:] == sorted(counts)


def test_single_fog_is_rejected():
    with pytest.raises(fogsim.ScenarioError, match="at least 2 fogs"):
        fogsim.run(make_nomadic_scenario(1, fog_count=1))


def test_jumps_do_not_depend_on_workload():
    first, second = (
        fogsim.run(make_nomadic_scenario({"exponential": 3}, times, 3, {"count": 3})).table("tracks")
        for times in ([1], [5, 90])
    )
    assert first.equals(second)


def test_peers_are_the_devices_at_the_same_fog():
    peer_counts = []

    class CheckingPolicy(fogsim.Policy):
        def setup(self, world):
            self.devices = list(world.devices)

        def at_device(self, decision):
            here = decision.here
            expected = [other for other in self.devices if other is not here and other.position == here.position]
            assert decision.peers == expected[:10]
            peer_counts.append(len(decision.peers))
            return here

    devices = {"count": 30, "cpu_speed": 1e9, "peers": {"nearby": 10, "range": 50}}
    fogsim.run(make_nomadic_scenario({"exponential": 20}, list(range(0, 99, 9)), 3, devices), policy=CheckingPolicy())
    assert min(peer_counts) < max(peer_counts) == 10


@pytest.mark.parametrize(
    ("mobility", "cause"),
    [
        ({"model": "nomadic"}, "dwell: is required with 'model: nomadic'"),
        ({"dwell": 0}, "dwell: the mean must be above zero"),
        ({"dwell": {"pareto": {"min": 1, "shape": 1}}}, "dwell: the mean must be above zero and finite"),
        ({"model": "nomadic", "dwell": 1, "speed": 1}, "speed: is not for 'model: nomadic'"),
        ({"model": "random-waypoint", "dwell": 1}, "dwell: is not for 'model: random-waypoint'"),
        ({"dwell": 1, "pause": 1}, "pause: is for random waypoints"),
        ({"dwell": 1, "outside": "absent"}, "outside: is for positions from a file"),
        ({"dwell": 1e-6}, "dwell: gives more than the limit of 25,000,000 jumps"),
        ({"dwell": 1, "dwell_by_group": {"fogg": 2}}, "fogg: is no group of fogs"),
        ({"dwell": 1, "dwell_by_group": {"fog": 0}}, "fog: the mean must be above zero"),
        ({"speed": 1, "dwell_by_group": {"fog": 2}}, "dwell_by_group: is for 'model: nomadic'"),
    ],
)
def test_invalid_mobility_is_rejected(mobility, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        fogsim.run(make_nomadic_scenario(1, devices={"mobility": mobility}))
