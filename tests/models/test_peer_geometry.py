import math
from pathlib import Path

import numpy as np
import pytest
from builders import has_notice
from numpy.testing import assert_allclose

import fogsim
from fogsim.resources.fading import compute_fading_gain

pytestmark = pytest.mark.usefixtures("working_directory")

SHANNON = {"model": "shannon", "spectrum": 1e6, "snr": 15, "path_loss_exponent": 2, "latency": 0}


class NearestPeerPolicy(fogsim.Policy):
    def at_device(self, decision):
        return (decision.peers or decision.choices)[0]


def run_peers(devices, times=(1,), access=None, policy=NearestPeerPolicy, **sections):
    """A request takes 1 s on the default link, runs for 2 s, and its result takes 0.5 s."""
    app = {"name": "app", "arrivals": {"times": list(times)}, "runtime": 2, "input": 1e6, "output": 5e5}
    links = {"access": access or {"bandwidth": 1e6, "latency": 0}}
    fogs = {"placement": [[5000, 0]], "cpus": 1, "cpu_speed": 1e9}
    document = {"duration": 60, "fogs": fogs, "devices": devices, "apps": app, "links": links} | sections
    return fogsim.run(document, policy=policy())


def make_static_groups(positions, **peers):
    client = {"name": "client", "placement": [[0, 0]], "peers": peers}
    return [client, {"name": "server", "placement": positions, "cpu_speed": 1e9, "apps": []}]


def make_vehicle_groups(server_rows, outside="parked"):
    """The client drives east from the origin at 10 m/s."""
    groups = []
    for name, rows in (("client", "0,a,0,0\n60,a,600,0\n"), ("server", server_rows)):
        Path(f"{name}.csv").write_text("time,device,x,y\n" + rows)
        mobility = {"file": f"{name}.csv", "units": {"time": "s"}, "outside": outside}
        groups.append({"name": name, "range": 10, "mobility": mobility})
    return [groups[0] | {"peers": {"range": 100}}, groups[1] | {"cpu_speed": 1e9, "apps": []}]


def record_peers(devices, **options):
    seen = []

    class RecordingPolicy(fogsim.Policy):
        def at_device(self, decision):
            seen.append([peer.name for peer in decision.peers])
            return decision.choices[0]

    run_peers(devices, policy=RecordingPolicy, **options)
    return seen


@pytest.mark.parametrize(
    ("peers", "expected"),
    [({"nearby": 2}, [2, 1]), ({"nearby": 9, "range": 50}, [2, 1, 3]), ({"nearby": 9}, [2, 1, 3, 0])],
)
def test_static_peers_are_sorted_by_distance_then_index(peers, expected):
    groups = make_static_groups([[51, 0], [30, 40], [0, 10], [50, 0]], **peers)
    groups.append({"name": "sensor", "placement": [[1, 0]], "apps": []})
    assert record_peers(groups) == [[f"server-{index}" for index in expected]]


def test_result_fails_if_vehicles_have_parted():
    # The distance is 20 t, so a result can be sent until 5 s. The third task finds no peer.
    run = run_peers(make_vehicle_groups("0,b,0,0\n60,b,-600,0\n"), times=[0, 2.5, 6])
    assert run.tasks["status"].tolist() == ["done", "failed", "dropped"]
    assert run.tasks["reason"].tolist()[1:] == ["out-of-range"] * 2
    assert_allclose(run.tasks["ended"], [3.5, 5.5, 6])
    assert has_notice(run, "unless a peer is in range")


def test_absent_vehicle_is_no_peer():
    groups = make_vehicle_groups("10,b,100,5\n20,b,200,5\n", "absent")
    assert run_peers(groups, times=[9, 10, 19, 21]).tasks["status"].tolist() == ["dropped", "done", "failed", "dropped"]


def test_shannon_rate_follows_distance_between_devices():
    # At 100 m the rate is log2(1 + 15) = 4 Mbps.
    run = run_peers(make_static_groups([[60, 80]]), access=SHANNON)
    assert_allclose(run.hops["received"], [1.25, 3.375])


def test_fading_between_devices_is_reciprocal():
    run = run_peers(make_static_groups([[60, 80]]), access=SHANNON | {"fading": True, "coherence_time": 1e4}, seed=3)
    rate = 1e6 * math.log2(1 + 15 * compute_fading_gain(3, "client-0", "server-0", 0))
    assert_allclose(run.hops["received"] - run.hops["queued"], [1e6 / rate, 5e5 / rate])


def test_peer_transfer_contends_on_wifi_channel():
    groups = [*make_static_groups([[10, 0]]), {"name": "other", "placement": [[20, 0]]}]
    run = run_peers(groups, access={"model": "wifi", "goodput": [1e6, 4e5], "latency": 0})
    assert_allclose(run.tasks["started"], [3.5, 3.5])


@pytest.mark.parametrize("is_geographic", [False, True])
def test_moving_peers_match_exhaustive_search(is_geographic):
    checked_counts = []

    class CheckingPolicy(fogsim.Policy):
        def setup(self, world):
            self.devices = list(world.devices)

        def at_device(self, decision):
            others = [device for device in self.devices if device is not decision.here and device.group != "client"]
            offsets = np.array([device.position for device in others]) - decision.here.position
            distances = np.hypot(*offsets.T) * (111_195.08 if is_geographic else 1)
            expected = [others[index] for index in np.argsort(distances, kind="stable")[:3] if distances[index] <= 90]
            assert decision.peers == expected
            checked_counts.append(len(expected))
            return decision.fogs[0]

    mobility, peers = {"speed": {"uniform": [1, 30]}, "pause": 1}, {"nearby": 3, "range": 90}
    devices = [
        {"name": "car", "count": 50, "cpu_speed": 1e9, "mobility": mobility, "peers": peers},
        {"name": "kiosk", "count": 15, "cpu_speed": 1e9, "peers": peers},
        {"name": "client", "count": 5, "mobility": mobility, "peers": peers},
    ]
    fogs = {"placement": [{"latitude": 0, "longitude": 20} if is_geographic else [0, 0]], "cpu_speed": 1e9}
    apps = {"arrivals": {"poisson": 0.1}, "runtime": 0.01}
    run_peers(devices, policy=CheckingPolicy, fogs=fogs, apps=apps, area={"width": 500, "height": 500})
    assert set(checked_counts) == {0, 1, 2, 3}


def test_moving_device_reaches_only_attached_group():
    fogs = [
        {"name": "core", "placement": [[100, 0]], "cpu_speed": 1e9},
        {"name": "edge", "placement": [[0, 0], [300, 0]], "cpu_speed": 1e9},
    ]
    client = make_vehicle_groups("")[0] | {"peers": None, "range": None, "attach": "edge"}
    assert run_peers(client, times=[10, 16], fogs=fogs).tasks["node"].tolist() == ["edge-0", "edge-1"]


def test_peers_out_of_fog_range_use_channel_of_nearest_fog():
    groups = make_static_groups([[10, 0], [910, 0]])
    groups[0] |= {"placement": [[0, 0], [900, 0]], "range": 1}
    fogs = {"placement": [[0, 500], [900, 500]], "cpu_speed": 1e9}
    run = run_peers(groups, access={"model": "wifi", "goodput": [1e6, 4e5], "latency": 0}, fogs=fogs)
    assert_allclose(run.tasks["started"], [2, 2])
