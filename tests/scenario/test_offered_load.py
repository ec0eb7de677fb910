"""The offered load, against hand-worked values."""

import math

import pytest
from builders import FOG, make_scenario

import fogsim
from fogsim.scenario.offered_load import compute_offered_load
from fogsim.topology.channel_load import compute_resource_loads
from fogsim.topology.layout import build_layout

UPLINK = "an uplink of 'device'"
GROUPS = [FOG | {"name": "a", "cpus": 1}, FOG | {"name": "b", "cpus": 2, "cpu_speed": 3e9}]


def make_app(name="app", rate=1, **keys):
    return {"name": name, "arrivals": {"poisson": rate}} | keys


def compute_load(apps, **sections):
    return compute_offered_load(fogsim.load_scenario(make_scenario(apps=apps, **sections)))


def compute_loads(apps, **sections):
    scenario = fogsim.load_scenario(make_scenario(apps=apps, **sections))
    return compute_resource_loads(scenario, build_layout(scenario))


def test_cycles_per_bit_without_cloud():
    load = compute_load(make_app(input={"uniform": [0, 2e6]}, cycles_per_bit={"exponential": 1000}), cloud="none")
    assert (load.cpu, load.links[UPLINK], load.cpu_with_cloud) == (0.25, 0.5, None)


def test_finite_cloud_adds_capacity():
    load = compute_load(make_app(cycles=6e9), cloud={"cpus": 4, "cpu_speed": 2e9})
    assert (load.cpu, load.cpu_with_cloud) == pytest.approx((1.5, 0.5))


def test_unlimited_link_has_no_load():
    assert compute_load(make_app(runtime=1, input=1e9), links={"access": {"sharing": "unlimited"}}).links == {}


@pytest.mark.parametrize(
    ("runtime", "expected"), [(0.3, 0.3), (0.21, 0.3), ({"exponential": 0.1}, 0.1 / (1 - math.exp(-1))), (0, 0)]
)
def test_slots_round_work_up(runtime, expected):
    app = {"arrivals": {"bernoulli": 0.4}, "runtime": runtime, "memory": 1e6}
    load = compute_load(app, time_slot=0.1, fogs=FOG | {"memory": 2e6})
    assert (load.cpu, load.memory) == pytest.approx((expected, 2 * expected), rel=0.005)


@pytest.mark.parametrize(("cpu_sharing", "link_sharing", "expected"), [("none", "fifo", 0.1), ("fair", "fair", 0.01)])
def test_slots_round_only_exclusive_resources(cpu_sharing, link_sharing, expected):
    sections = {"fogs": FOG | {"sharing": cpu_sharing}, "links": {"access": {"sharing": link_sharing}}}
    load = compute_load(make_app(runtime=0.01, input=2e4), time_slot=0.1, **sections)
    assert (load.cpu, load.links[UPLINK]) == pytest.approx((expected / 4, expected))


@pytest.mark.parametrize(
    ("runtimes", "expected"),
    [
        ([{"a": 0.5}], 0.5),
        ([{"a": 1, "b": 0.5}], 1 / 5),  # The groups complete 1 and 4 tasks per second.
        ([{"a": 0.6}, {"b": 1.2}], 0.6),
        ([{"a": 0.5}, {"a": 1, "b": 2}], 0.75),  # A quarter of the second app runs on `a`.
        ([{"a": 0.5}, {"cloud": 100}], 0.5),
        ([{"cloud": 100}], 0),
        ([{"a": {"pareto": {"min": 1, "shape": 1}}, "b": 1}], 0.5),
    ],
)
def test_runtimes_load_is_that_of_best_division(runtimes, expected):
    apps = [make_app(f"app{index}", runtimes=item) for index, item in enumerate(runtimes)]
    assert compute_load(apps, fogs=GROUPS).cpu == pytest.approx(expected)


def test_device_only_app_loads_no_link():
    load = compute_load(make_app(runtimes={"device": 1}, input=1e9), devices={"count": 1, "cpu_speed": 1e9})
    assert (load.cpu, load.links) == (0, {})


def test_profile_shows_mean_and_peak_within_duration():
    arrivals = {"poisson": 1, "profile": [[0, 0], [30, 3], [45, 1], [60, 100]]}
    loads = compute_loads({"arrivals": arrivals, "runtime": 2, "input": 1e6})
    assert loads["the fogs' CPU"] == loads[UPLINK] == pytest.approx((0.5, 1.5))
    assert compute_loads(make_app(runtime=2))["the fogs' CPU"] == (0.5, None)


@pytest.mark.parametrize(("second_period", "expected_peak"), [(20, 3 / 4), (30, 5 / 4)])
def test_peaks_add_only_if_they_overlap(second_period, expected_peak):
    first = {"poisson": 1, "profile": [[0, 2], [10, 0]], "repeat": 20}
    second = {"poisson": 1, "profile": [[0, 0], [10, 3]], "repeat": second_period}
    apps = [make_app("a", arrivals=first, runtime=1, input=1e6), make_app("b", arrivals=second, runtime=1)]
    loads = compute_loads(apps)
    assert (loads["the fogs' CPU"][1], loads[UPLINK][1]) == pytest.approx((expected_peak, 1))


def test_wifi_load_counts_only_attached_fogs():
    sections = {"links": {"access": {"model": "wifi", "goodput": ["4 Mbps"]}}, "devices": {"count": 2, "attach": "b"}}
    app = {"arrivals": {"poisson": 1, "profile": [[0, 2], [30, 0]]}, "runtime": 1, "input": 1e6}
    loads = compute_loads(app, fogs=GROUPS, **sections)
    assert [load for name, load in loads.items() if "Wi-Fi" in name] == [(0.5, 1), (0.5, 1)]
