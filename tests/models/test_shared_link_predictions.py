"""Hand-worked rates, backlogs and arrival predictions on busy fair and Wi-Fi links."""

import pytest
from small import make_linear_placement, make_single_task_apps, make_small_scenario

import fogsim

LATENCY = 0.25
FAIR = {"bandwidth": 1e6, "latency": LATENCY, "sharing": "fair"}
WIFI = {"model": "wifi", "goodput": [10e6, 4e6, 2e6], "latency": LATENCY}


class ProbePolicy(fogsim.Policy):
    """Sends task i to `destinations[i]`, and records the uplink view and the prediction of the last task."""

    def __init__(self, destinations):
        self.destinations = destinations

    def at_device(self, decision):
        node = next(node for node in decision.choices if node.name == self.destinations[decision.task.id])
        link = decision.link(node)
        self.observation = link.bandwidth, link.backlog, decision.predicted_arrival(node)
        return node


def run_probe(links, background, probe):
    """Upload the `background` tasks at 0 s and the `probe` at 1 s, each given as (device, destination, bits).

    Return the probe's bandwidth, backlog and predicted arrival time, and its actual arrival time.
    """
    senders, destinations, sizes = zip(*background, probe, strict=True)
    times = [0] * len(background) + [1]
    apps = make_single_task_apps(
        *((time, {"runtime": 0, "input": size}) for time, size in zip(times, sizes, strict=True))
    )
    devices = [
        {"name": name, "placement": [[0, 1]], "apps": [f"a{i}" for i, sender in enumerate(senders) if sender == name]}
        for name in dict.fromkeys(senders)
    ]
    document = make_small_scenario(**make_linear_placement(2), apps=apps, links=links) | {"devices": devices}
    run = fogsim.run(document, policy=ProbePolicy(destinations))
    return *run.policy.observation, run.tasks["arrived"].iloc[-1]


@pytest.mark.parametrize(
    ("background_sizes", "probe_size", "backlog", "transfer_time"),
    [
        ([], 2e6, 0, 2),
        # At 1 s, 2.5 and 0.5 Mbit remain. A shorter transfer gets a third of the rate; a longer one ends last.
        ([3e6, 1e6], 0.25e6, 3, 0.75),
        ([3e6, 1e6], 4e6, 3, 3 + 4),
    ],
    ids=["idle", "shortest", "longest"],
)
def test_fair_link_prediction(background_sizes, probe_size, backlog, transfer_time):
    background = [("a", "fog-0", size) for size in background_sizes]
    arrival_time = 1 + transfer_time + LATENCY
    actual = run_probe({"access": FAIR}, background, ("a", "fog-0", probe_size))
    assert actual == pytest.approx((1e6, backlog, arrival_time, arrival_time))


def test_fair_link_prediction_starts_after_previous_hop():
    # The probe reaches the fog at 1.5 s, and then gets half of the cloud link for 2 s.
    links = {"access": {"bandwidth": 1e15, "latency": 0.5}, "cloud": FAIR}
    actual = run_probe(links, [("a", "cloud", 9e6)], ("a", "cloud", 1e6))
    assert actual[2:] == pytest.approx([3.5 + LATENCY] * 2)


@pytest.mark.parametrize(
    ("device", "fog", "bandwidth", "backlog"),
    [
        ("a", "fog-0", 4e6, 2),
        ("a", "fog-1", 10e6, 2),
        ("c", "fog-0", 2e6, 0),
        ("c", "fog-1", 10e6, 0),
    ],
)
def test_wifi_station_prediction(device, fog, bandwidth, backlog):
    # Stations a and b send to fog-0 at 4 Mbps each. At 1 s, a has 4 Mbit left and 4 Mbit queued; c is idle.
    background = [("a", "fog-0", 8e6), ("a", "fog-0", 4e6), ("b", "fog-0", 40e6)]
    arrival_time = 1 + backlog + 1e6 / bandwidth + LATENCY
    actual = run_probe({"access": WIFI}, background, (device, fog, 1e6))
    assert actual == pytest.approx((bandwidth, backlog, arrival_time, arrival_time))


def test_idle_wifi_station_prediction_includes_end_of_contention():
    # At 1 s, b has 2 Mbit left. Both send at 5 Mbps for 0.4 s, and c then sends its last 8 Mbit at 10 Mbps.
    links = {"access": WIFI | {"goodput": [10e6, 5e6]}}
    actual = run_probe(links, [("b", "fog-0", 12e6)], ("c", "fog-0", 10e6))
    assert actual == pytest.approx((5e6, 0, 2.2 + LATENCY, 2.2 + LATENCY))


def test_busy_wifi_station_prediction_starts_at_submission_after_backlog():
    class LateSubmissionPolicy(fogsim.Policy):
        def at_device(self, decision):
            # An uplink is always a route's first hop, so only a direct call submits later than the current time.
            fog = decision.fogs[0]
            link = decision._context.router.get_link(decision._node, fog._state)
            self.predictions = [link.predict_completion(1e6, time, fog.index) for time in (1.5, 5)]
            return fog

    # At 1 s the station's backlog ends at 2 s.
    run = fogsim.run(
        make_small_scenario([0, 1], app={"input": 20e6}, links={"access": WIFI}), policy=LateSubmissionPolicy
    )
    assert run.policy.predictions == pytest.approx([2.1 + LATENCY, 5.1 + LATENCY])


def test_wifi_station_backlog_uses_rate_of_each_channel():
    # At 1 s, a has 4 Mbit left at 4 Mbps, and then 5 Mbit for fog-1 at 10 Mbps.
    background = [("a", "fog-0", 8e6), ("a", "fog-1", 5e6), ("b", "fog-0", 40e6)]
    arrival_time = 1 + 1.5 + 0.25 + LATENCY
    actual = run_probe({"access": WIFI}, background, ("a", "fog-0", 1e6))
    assert actual == pytest.approx((4e6, 1.5, arrival_time, arrival_time))


@pytest.mark.parametrize(("fog", "backlog", "transfer_time"), [("fog-0", 5, 0.5), ("fog-1", 0, 0.1)])
def test_fair_wifi_prediction(fog, backlog, transfer_time):
    # At 1 s, 4 + 36 Mbit remain for fog-0, at 8 Mbps in total. A third transfer gets 2 Mbps.
    background = [("a", "fog-0", 8e6), ("b", "fog-0", 40e6)]
    arrival_time = 1 + transfer_time + LATENCY
    actual = run_probe({"access": WIFI | {"sharing": "fair"}}, background, ("a", fog, 1e6))
    assert actual == pytest.approx((10e6, backlog, arrival_time, arrival_time))
