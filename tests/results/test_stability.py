"""The `unstable` notice of a run, and the offered load that `fogsim check` prints."""

import re
from pathlib import Path

import pytest
from builders import FOG, has_notice, make_scenario
from small import FixedRoutePolicy, make_linear_placement, make_small_scenario

import fogsim
from fogsim.scenario.loading.resolved import format_scenario_yaml

POISSON = {"arrivals": {"poisson": 1}}
WIFI = {"model": "wifi", "goodput": ["4 Mbps", "1 Mbps"]}  # 4 Mbps for one station, and 2 Mbps in all for more.


def get_notices(config, **options):
    return " ".join(fogsim.Simulation(config, **options).run().notices)


def make_mm1_queues(count, load, duration=400):
    devices = {"count": count, "placement": "around-fogs", "nearby": 1}
    apps = {"arrivals": {"poisson": load}, "runtime": {"exponential": 1}}
    return make_scenario(duration=duration, fogs=FOG | {"cpus": 1, "count": count}, devices=devices, apps=apps)


@pytest.mark.parametrize("trace", [True, False])
@pytest.mark.parametrize(
    ("app", "notice"),
    [
        ({"runtime": {"exponential": 1.2}}, "kept growing at fog-0"),
        ({"runtime": 0, "input": 1.3e6}, "kept growing at the uplink of device-0"),
        ({"runtime": 0, "output": 1.3e6}, "kept growing at the downlink of device-0"),
        ({"runtime": 1.001}, "unstable"),
        ({"runtime": {"exponential": 0.9}, "input": 9e5}, None),
        ({"runtime": 1, "input": 1e6, "arrivals": {"periodic": 1}}, None),
    ],
)
def test_unstable_queue_is_named(app, notice, trace):
    notices = get_notices(make_small_scenario(app=POISSON | app, duration=3000), trace=trace)
    assert notice in notices if notice else not notices


@pytest.mark.parametrize("sharing", ["fifo", "fair"])
def test_overloaded_wired_link_is_named(sharing):
    config = make_small_scenario(**make_linear_placement(2), app=POISSON | {"runtime": 0, "input": 1.5e6}, duration=400)
    config["links"] = {"access": {"bandwidth": 1e9}, "backbone": {"bandwidth": 1e6, "sharing": sharing}}
    assert "growing at the link from fog-0 to fog-1;" in get_notices(config, policy=FixedRoutePolicy("fog-0", "fog-1"))


@pytest.mark.parametrize(("sharing", "size_key"), [("fifo", "input"), ("fair", "input"), ("fair", "output")])
@pytest.mark.parametrize(("size", "is_unstable"), [(7.5e5, True), (3e5, False)])
def test_saturated_wifi_channel_is_unstable(sharing, size_key, size, is_unstable):
    apps = {"arrivals": {"poisson": 0.006}, "runtime": 0.01, size_key: size}
    links = {"access": {"model": "wifi", "bandwidth": 6e6, "sharing": sharing}}
    notices = get_notices(make_scenario(duration=600, devices={"count": 1000}, apps=apps, links=links))
    assert "unstable: the queue kept growing at the Wi-Fi channel of fog-0;" in notices if is_unstable else not notices


def test_many_stable_queues_are_not_unstable():
    assert not any(has_notice(fogsim.run(make_mm1_queues(100, 0.9), seed=seed), "unstable") for seed in range(1, 4))


def test_overloaded_queue_is_found_among_stable_queues():
    config = make_mm1_queues(30, 0.8)
    config["apps"] = config["apps"] | {"runtime": None, "cycles": {"exponential": 1e9}}
    config["fogs"] = [
        config["fogs"] | {"name": "fast", "count": 29},
        {"name": "slow", "count": 1, "cpus": 1, "cpu_speed": 5e8},
    ]
    assert "kept growing at slow-0;" in get_notices(config)


def test_many_short_overloaded_uplinks_are_unstable():
    app = {"arrivals": {"poisson": 0.1}, "runtime": 0, "input": 1.1e7}
    notices = get_notices(make_small_scenario(devices={"count": 50}, app=app, duration=60))
    assert "unstable: every task was sent, at an offered load of 1.1 of an uplink" in notices


@pytest.mark.parametrize(
    "config",
    [
        make_small_scenario([390] * 99, duration=400),
        make_small_scenario([99.9 * cycle for cycle in range(33) for _ in range(90)], duration=3200),
        make_small_scenario(fogs={"queue": {"limit": 50}}, app={"arrivals": {"poisson": 2}}, duration=400),
    ],
    ids=["late-burst", "periodic-bursts", "limited-queue"],
)
def test_long_queue_without_sustained_growth_is_stable(config):
    assert not get_notices(config)


@pytest.mark.parametrize("app", [{"runtime": 2}, {"runtime": 0, "input": 2e6}], ids=["fog", "uplink"])
def test_backlog_lost_after_duration_is_unstable(app):
    fogs = {"failures": {"outages": [{"at": 401, "lasts": 1}]}}
    assert "kept growing" in get_notices(make_small_scenario(fogs=fogs, app=POISSON | app, duration=400))


def run_check_command(cli, config):
    Path("given.yaml").write_text(format_scenario_yaml(fogsim.load_scenario(config)))
    result = cli("check", "given.yaml")
    return {name: float(load) for load, name in re.findall(r"^#   (\S+) of (.*)", result.out, re.M)}, result.err


def test_check_prints_downlink_load(cli):
    loads, warnings = run_check_command(
        cli, make_small_scenario(app=POISSON | {"runtime": 0, "input": 5e5, "output": 2e6})
    )
    assert (loads["an uplink of 'device'"], loads["a downlink of 'device'"]) == (0.5, 2)
    assert "2 of a downlink" in warnings and "uplink" not in warnings


def test_check_prints_wifi_channel_loads(cli):
    # Three of the four devices are nearest to fog-1, and each sends and receives 1 Mbps in all.
    devices = {"count": 4, "placement": [[0, 1], [100, 1], [100, 2], [100, 3]]}
    app = POISSON | {"runtime": 0, "input": 7.5e5, "output": 2.5e5}
    loads, warnings = run_check_command(
        cli,
        make_small_scenario(fogs=make_linear_placement(2)["fogs"], devices=devices, app=app, links={"access": WIFI}),
    )
    assert loads["all Wi-Fi channels together, at their peak goodput"] == 4 / (2 * 4)
    assert loads["the busiest Wi-Fi channel, at fog-1, while all its stations contend"] == 3 / 2
    assert "1.5 of the busiest Wi-Fi channel" in warnings


@pytest.mark.parametrize(
    ("overrides", "notice"),
    [
        ({"fogs.sharing": "fair"}, "kept growing at fog-0"),
        ({"fogs.queue": {"discipline": "shortest-first", "preemptive": True}}, "kept growing at fog-0"),
        ({"cloud.cpus": 1, "policy": "cloud-only"}, "kept growing at cloud"),
        ({"apps.deadline": 200, "apps.on_deadline": "drop"}, None),
    ],
)
def test_overload_is_reported_unless_deadlines_bound_it(overrides, notice):
    def get_load_notices(load):
        config = make_small_scenario(app=POISSON | {"runtime": {"exponential": load}}, duration=800, policy="nearest")
        return get_notices(config, overrides=overrides, trace=False)

    assert not get_load_notices(0.8)
    assert notice in get_load_notices(1.5) if notice else not get_load_notices(1.5)
