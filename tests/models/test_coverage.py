"""Fog placement relative to the devices, and the notice for devices that are never in range."""

import re
from pathlib import Path

import numpy as np
import pytest
from builders import make_scenario

import fogsim

pytestmark = pytest.mark.usefixtures("working_directory")
FOGS = {"count": 20, "cpu_speed": 1e9}
DISTANT_POINTS = [[3400, 16700], [3600, 16800]]


def write_tracks(rows, axes="x,y", **keys):
    Path("cars.csv").write_text(f"time,device,{axes}\n" + rows.replace(" ", "\n"))
    return {"mobility": {"file": "cars.csv", "units": {"time": "s"}} | keys}


def make_devices(source, points, axes):
    if source == "tracks":
        return write_tracks(" ".join(f"{60 * row},car,{a},{b}" for row, (a, b) in enumerate(points)), ",".join(axes))
    if source == "file":
        Path("users.csv").write_text("\n".join(f"{a},{b}" for a, b in [axes, *points]))
        return {"placement": {"file": "users.csv"}}
    return {"placement": [dict(zip(axes, point, strict=True)) for point in points]}


def get_fog_positions(axes=("x", "y"), **sections):
    nodes = fogsim.run(make_scenario(fogs=FOGS | {"count": 4, "placement": "grid"}, **sections)).nodes
    return nodes.loc[nodes.kind == "fog", list(axes)].to_numpy()


@pytest.mark.parametrize("source", ["tracks", "file", "list"])
@pytest.mark.parametrize(
    ("axes", "points"), [(("x", "y"), DISTANT_POINTS), (("longitude", "latitude"), [[8.4, 49.0], [8.402, 49.001]])]
)
def test_fogs_default_to_extent_of_devices(source, axes, points):
    low, high = np.array(points)
    expected = low + (high - low) * np.array([[1, 1], [3, 1], [1, 3], [3, 3]]) / 4
    assert get_fog_positions(axes, devices=make_devices(source, points, axes)) == pytest.approx(expected)


def test_fogs_in_extent_of_tracks_reach_the_device():
    devices = make_devices("tracks", DISTANT_POINTS, "xy") | {"range": 300}
    run = fogsim.run(make_scenario(devices=devices, apps={"arrivals": {"periodic": 1}, "runtime": 0.01}))
    assert (run.metrics["out_of_range"], run.notices) == (0, [])


@pytest.mark.parametrize(
    ("source", "points", "area", "centre"),
    [
        ("list", [[0, 0], [10, 10]], None, [250, 250]),
        ("list", DISTANT_POINTS, {"width": 100, "height": 40}, [50, 20]),
        ("tracks", [[0, 0], [900, 10]], {"width": 100, "height": 40}, [50, 20]),
        ("tracks", DISTANT_POINTS, {"width": 100, "height": 40}, [3500, 16750]),
    ],
)
def test_area_starts_at_origin_unless_tracks_are_outside(source, points, area, centre):
    positions = get_fog_positions(devices=make_devices(source, points, "xy"), area=area)
    assert positions.mean(axis=0).tolist() == centre
    assert np.ptp(positions, axis=0).tolist() == ([50, 20] if area else [250, 250])


def test_network_without_coordinates_is_placed_among_devices():
    Path("links.csv").write_text("source,target\na,b\n")
    devices = make_devices("tracks", DISTANT_POINTS, "xy")
    run = fogsim.run(make_scenario(fogs={"cpu_speed": 1e9}, devices=devices, topology={"file": "links.csv"}))
    assert run.nodes.y[:2].between(16700, 16800).all()


def count_unreachable_devices(notices):
    return sum(int(count) for count in re.findall(r"(\d+) of \d+ devices are out of every fog's range", str(notices)))


@pytest.mark.parametrize(
    ("rows", "outside", "expected"),
    [
        ("0,a,-9000,99 50,a,1000,99", "parked", 0),
        ("0,a,-9000,101 50,a,1000,101", "parked", 1),
        ("0,a,1000,0 100,a,0,0", "parked", 1),  # In range from 90 s, after the duration.
        ("0,a,1000,0 65,a,0,0", "parked", 0),
        ("0,a,500,0 1,b,500,0 0,c,0,0", "parked", 2),
        ("0,a,0,0 70,b,0,0 80,b,900,0", "parked", 0),
        ("0,a,0,0 70,b,0,0 80,b,900,0", "absent", 1),
    ],
)
def test_unreached_recorded_devices_are_counted(rows, outside, expected):
    devices = write_tracks(rows, outside=outside) | {"range": 100}
    scenario = make_scenario(fogs={"cpu_speed": 1e9, "placement": [[0, 0]]}, devices=devices)
    assert count_unreachable_devices(fogsim.Simulation(scenario).notices) == expected


@pytest.mark.parametrize(("latitude", "expected"), [(0.0008, 0), (0.001, 1)])  # 89 m and 111 m from the fog.
def test_unreached_geographic_devices_are_counted(latitude, expected):
    devices = write_tracks(f"0,a,-1,{latitude} 50,a,2,{latitude}", "lon,lat") | {"range": 100}
    fogs = {"cpu_speed": 1e9, "placement": [{"longitude": 0, "latitude": 0}]}
    assert count_unreachable_devices(fogsim.Simulation(make_scenario(fogs=fogs, devices=devices)).notices) == expected


def test_unreached_random_waypoint_devices_agree_with_sampled_tracks():
    devices = {"count": 200, "range": 15, "mobility": {"speed": 10, "pause": 3}}
    run = fogsim.run(make_scenario(fogs=FOGS | {"count": 5}, devices=devices))
    fogs, times, expected = (run.nodes.x + 1j * run.nodes.y).to_numpy()[:5], np.linspace(0, 60, 6001), 0
    for _, track in run.table("tracks").groupby("device", observed=True):
        expected += abs(np.interp(times, track.time, track.x + 1j * track.y)[:, None] - fogs).min() > 15
    assert 0 < count_unreachable_devices(run.notices) == expected < 200
