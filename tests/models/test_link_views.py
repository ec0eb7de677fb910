"""Link views and predictions report the values between one device and one fog."""

from pathlib import Path

import pytest
from builders import make_scenario
from numpy.testing import assert_allclose
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim

# The rate is 4 Mbps at 200 m, where the SNR is 15, and log2(121) Mbps at 100 m.
SHANNON = {"model": "shannon", "snr": 120, "latency": 0}
RATE_AT_100_M = 6.918863e6


@pytest.mark.parametrize("sharing", ["fifo", "fair"])
def test_shannon_link_view_reports_rate_to_that_fog(sharing):
    class RecordRates(fogsim.Policy):
        def setup(self, world):
            self.world = world

        def at_device(self, decision):
            self.rates = [
                [
                    link.bandwidth
                    for link in (decision.link(fog), self.world.link(*endpoints), self.world.link(*endpoints[::-1]))
                ]
                for fog in decision.fogs
                for endpoints in [(decision.here, fog)]
            ]
            self.cloud_rate = decision.link(decision.cloud).bandwidth
            return decision.fogs[1]

    fogs, devices = {"cpu_speed": 1e9, "placement": [[10, 0], [400, 0]]}, {"placement": [[0, 0]]}
    apps = {"arrivals": {"times": [0, 9]}, "runtime": 1, "input": 1e3, "output": 1e3}
    links = {"access": {"model": "shannon", "sharing": sharing}}
    policy = fogsim.run(make_scenario(fogs=fogs, devices=devices, apps=apps, links=links), policy=RecordRates).policy
    assert_allclose(policy.rates, [[13.288e6] * 3, [0.2095e6] * 3], rtol=1e-3)
    assert policy.cloud_rate == pytest.approx(13.288e6, rel=1e-3)


@pytest.fixture
def moving_scenario(working_directory):
    """The device is 100 m from fog-0 at 0 s, 200 m from fog-1 at 10 s, and out of range at 20 s."""
    Path("track.csv").write_text("time,device,x,y\n0,car,100,0\n10,car,800,0\n20,car,5000,0\n")
    mobility = {"file": "track.csv", "units": {"time": "s", "x": "m", "y": "m"}}
    fogs, devices = {"count": 2, "placement": [[0, 0], [1000, 0]]}, {"count": None, "range": 300, "mobility": mobility}
    return make_small_scenario(fogs=fogs, devices=devices, app={"input": 4e6}, links={"access": SHANNON})


def test_world_follows_moving_device_and_graph_shows_time_0(moving_scenario):
    simulation = fogsim.Simulation(moving_scenario)
    world = simulation.world
    device = world.devices[0]
    assert world.link(device, "fog-0").bandwidth == pytest.approx(RATE_AT_100_M)
    simulation.env.run(until=10)
    assert [fog.name for fog in device.neighbors] == ["fog-1"]
    assert_allclose([world.link("fog-1", device).bandwidth, world.link(device, "fog-1").bandwidth], 4e6)
    for endpoints in ((device, "fog-0"), ("fog-0", device)):
        with pytest.raises(ValueError, match="not in reach"):
            world.link(*endpoints)
    assert list(world.graph[device.name]) == ["fog-0"]


def test_held_decision_follows_moving_device(moving_scenario):
    class HoldFor20Seconds(fogsim.Policy):
        tick = 10

        def at_device(self, decision):
            self.decision, self.arrivals = decision, []
            return fogsim.HOLD

        def on_tick(self, world):
            if world.now <= 20:
                self.arrivals.append([self.decision.predicted_arrival(fog) for fog in world.fogs])
            if world.now == 20:
                self.decision.settle(world.cloud)

    run = fogsim.run(moving_scenario, policy=HoldFor20Seconds)
    assert_allclose(run.policy.arrivals, [[float("inf"), 11], [float("inf")] * 2])
    assert run.tasks["reason"].tolist() == ["out-of-range"]


@pytest.mark.parametrize(
    ("sharing", "uplink", "downlink", "arrival", "energy"),
    [
        # A second station would get 4 Mbps. The access point has 15 Mbit left, and keeps its 10 Mbps.
        ("fifo", [4e6, 0], [10e6, 1.5], 1.5, 1),
        ("fair", [10e6, 1.5], [10e6, 1.5], 1.5, 0.4),
    ],
)
def test_wifi_views_report_channel_of_that_fog(sharing, uplink, downlink, arrival, energy):
    class RecordViews(fogsim.Policy):
        def setup(self, world):
            self.world = world

        def at_device(self, decision):
            self.values = []
            for fog in decision.fogs:
                links = decision.link(fog), self.world.link(fog, decision.here)
                views = [value for link in links for value in (link.bandwidth, link.backlog)]
                self.values.append([*views, decision.predicted_arrival(fog), decision.predicted_device_energy(fog)])
            return decision.fogs[0]

    apps = make_single_task_apps((0, {"runtime": 0, "output": 20e6}), (0.5, {"runtime": 0, "input": 4e6}))
    group = {"placement": [[0, 1]], "power": {"transmit": 1}}
    devices = [group | {"name": f"d{index}", "apps": [f"a{index}"]} for index in range(2)]
    links = {"access": {"model": "wifi", "goodput": [10e6, 4e6], "latency": 0, "sharing": sharing}}
    document = make_small_scenario(**make_linear_placement(2), apps=apps, links=links) | {"devices": devices}
    busy_fog, idle_fog = fogsim.run(document, policy=RecordViews).policy.values
    assert_allclose(busy_fog, [*uplink, *downlink, arrival, energy])
    assert_allclose(idle_fog, [10e6, 0, 10e6, 0, 0.9, 0.4])
