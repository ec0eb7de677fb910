"""Fair sharing, Wi-Fi and Shannon rates."""

import numpy as np
import pytest
from builders import has_notice, make_scenario
from numpy.testing import assert_allclose
from scipy import stats
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim
from fogsim.scenario.sections.bianchi import compute_saturation_goodput


def make_access_links(**settings):
    return {"access": {"latency": 0, **settings}}


def test_fair_sharing_matches_hand_calculation():
    # After 1 s, the first has 2 Mbit left; the second's 0.5 Mbit then takes 1 s, and delays the first by 0.5 s.
    apps = make_single_task_apps((0, {"runtime": 0, "input": 3e6}), (1, {"runtime": 0, "input": 5e5}))
    run = fogsim.run(
        make_small_scenario(apps=apps, links=make_access_links(bandwidth=1e6, sharing="fair", latency=0.25))
    )
    assert_allclose(run.tasks["arrived"], [3.75, 2.25])
    assert_allclose(run.breakdown[["link_queueing", "transmission", "propagation"]], [[0.5, 3, 0.25], [0.5, 0.5, 0.25]])


def test_wired_link_supports_fair_sharing():
    links = make_access_links(bandwidth=1e15) | {"cloud": {"bandwidth": 1e6, "latency": 0, "sharing": "fair"}}
    tasks = fogsim.run(
        make_small_scenario([0, 0], app={"input": 1e6, "output": 2e6}, links=links, policy="cloud-only")
    ).tasks
    assert_allclose(tasks[["arrived", "completed"]], [[2, 7], [2, 7]], rtol=1e-6)


@pytest.mark.parametrize("size", [1e6, {"exponential": 1e6}, {"choice": [2e5, 4.2e6], "weights": [4, 1]}], ids=str)
def test_fair_link_matches_mg1_processor_sharing(size):
    app = {"arrivals": {"poisson": 0.6}, "runtime": 0, "input": size}
    document = make_small_scenario(app=app, links=make_access_links(bandwidth=1e6, sharing="fair"), duration=8000)
    means = [fogsim.Simulation(document, seed=seed).run().metrics["delay_mean"] for seed in range(8)]
    assert abs(np.mean(means) - 1 / (1 - 0.6)) < 4 * stats.sem(means) < 0.4


# Mbit/s, as ns-3 publishes them in src/wifi/examples/wifi-bianchi.cc (its table for EIFS).
@pytest.mark.parametrize(
    ("standard", "rate", "published"),
    [
        ("b", 1, {5: 0.8418, 20: 0.7186, 50: 0.6285}),
        ("b", 2, {5: 1.6170, 10: 1.5075, 30: 1.3115}),
        ("b", 11, {5: 6.3821, 20: 5.5765, 50: 4.9103}),
        ("a", 6, {5: 4.6899, 25: 3.8478}),
        ("a", 54, {5: 29.2861, 20: 25.3325, 50: 22.4162}),
    ],
)
def test_goodput_matches_published_values(standard, rate, published):
    assert {
        count: compute_saturation_goodput(count, standard, rate * 1e6) / 1e6 for count in published
    } == pytest.approx(published, rel=0.004)


def test_five_saturated_stations_match_published_goodput():
    document = make_small_scenario(
        devices={"count": 5}, app={"input": 1.617e6}, links=make_access_links(model="wifi", bandwidth=2e6)
    )
    assert_allclose(fogsim.run(document).tasks["arrived"], 5, rtol=0.004)


def test_wifi_has_channel_per_fog_and_fifo_stations():
    single_station_goodput = compute_saturation_goodput(1, "b", 2e6)
    fogs, devices = {"count": 2, "cpus": 9}, {"count": 2, "placement": "around-fogs"}
    document = make_small_scenario(
        [0, 0], fogs=fogs, devices=devices, app={"input": single_station_goodput}, links=make_access_links(model="wifi")
    )
    assert_allclose(fogsim.run(document).tasks["arrived"], [1, 1, 2, 2])


def test_access_point_contends_as_one_station():
    size = compute_saturation_goodput(2, "b", 2e6) / 2  # 1 s of data while two stations contend.
    apps = make_single_task_apps((0, {"runtime": 0, "output": size}), (0, {"runtime": 0, "input": 2 * size}))
    devices = [{"name": "down", "count": 2, "apps": ["a0"]}, {"name": "up", "count": 1, "apps": ["a1"]}]
    run = fogsim.run(make_small_scenario(apps=apps, links=make_access_links(model="wifi")) | {"devices": devices})
    assert_allclose(run.tasks["completed"], [1, 2, 2])


@pytest.mark.parametrize("sharing", ["fifo", "fair"])
@pytest.mark.parametrize(("station_count", "station_rate"), [(1, 88e6), (2, 45e6), (3, 29e6), (6, 14.5e6)])
def test_goodput_gives_rate_of_each_station(station_count, station_rate, sharing):
    links = make_access_links(model="wifi", goodput=["88 Mbps", "45 Mbps", "29 Mbps"], sharing=sharing)
    run = fogsim.run(make_small_scenario(devices={"count": station_count}, app={"input": station_rate}, links=links))
    assert_allclose(run.tasks["arrived"], 1)
    assert run.topology.edges["device-0", "fog-0"]["bandwidth"] == 88e6
    assert not run.notices


def test_group_goodput_follows_station_count():
    # Both send at 4 Mbps until 1 s; the second then sends its other 10 Mbit alone.
    apps = make_single_task_apps((0, {"runtime": 0, "input": 4e6}), (0, {"runtime": 0, "input": 14e6}))
    wifi = {"model": "wifi", "goodput": [10e6, 4e6]}
    devices = [{"name": f"d{i}", "count": 1, "apps": [f"a{i}"], "access": wifi} for i in range(2)]
    run = fogsim.run(make_small_scenario(apps=apps) | {"devices": devices})
    assert_allclose(run.tasks["arrived"], [1, 2])
    assert_allclose(fogsim.run(run.scenario).tasks["arrived"], [1, 2])
    assert has_notice(run, "goodput replaces bandwidth")


@pytest.mark.parametrize(
    "settings",
    [
        {"bandwidth": "300 Mbps"},
        {"bandwidth": "10 Mbps"},
        {"bandwidth": "54 Mbps", "standard": "b"},
        {"standard": "a"},
    ],
    ids=str,
)
def test_wifi_rejects_rate_outside_standard(settings):
    with pytest.raises(fogsim.ScenarioError, match=r"links\.access.*goodput"):
        fogsim.run(make_scenario(links={"access": {"model": "wifi", **settings}}))
    with pytest.raises(fogsim.ScenarioError, match=r"devices.*access.*goodput"):
        fogsim.run(make_scenario(links={"access": {"model": "wifi"}}, devices={"count": 1, "access": settings}))


SHANNON = {"model": "shannon", "spectrum": 1e6, "snr": 120, "reference_distance": 100}


@pytest.mark.parametrize("sharing", ["fifo", "fair"])
def test_shannon_rate_follows_distance(sharing):
    # At 200 m the SNR is 120 / 8 = 15, so 4 bit/s/Hz.
    class PredictionRecorder(fogsim.Policy):
        def at_device(self, decision):
            self.predicted = decision.predicted_start(decision.fogs[-1])
            return decision.fogs[-1]

    sections = make_linear_placement(3) | {"devices": {"placement": [[0, 0]]}}
    document = make_small_scenario(
        **sections, app={"input": 8e6, "output": 2e6}, links=make_access_links(**SHANNON, sharing=sharing)
    )
    run = fogsim.run(document, policy=PredictionRecorder)
    assert_allclose([run.policy.predicted, *run.tasks.loc[0, ["arrived", "completed"]]], [2, 2, 3.5])
    assert run.topology.edges["device-0", "fog-2"]["bandwidth"] == pytest.approx(4e6)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"links.access": {"snr": "3 dB"}}, "links.access.snr: is only for 'model: shannon'"),
        ({"links.access": {"model": "wifi"}}, "same bandwidth and standard"),
        ({"links.access": {"model": "shannon", "coherence_time": 1}}, "coherence_time: is only for 'fading: true'"),
        ({"links.access": {"goodput": "9 Mbps"}}, "links.access.goodput: is only for 'model: wifi'"),
    ],
)
def test_settings_without_effect_are_rejected(overrides, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        fogsim.load_scenario("factory", overrides=overrides)
