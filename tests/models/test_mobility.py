import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from small import TIME_COLUMNS, make_small_scenario

import fogsim

CSV = "time,device,x,y\n0,car,0,0\n20,car,200,0\n"
SUMO = """<?xml version="1.0" encoding="UTF-8"?>
<fcd-export>
  <timestep time="0.00"><vehicle id="car" x="0.00" y="0.00" speed="10.00"/></timestep>
  <timestep time="20.00"><vehicle id="car" x="200.00" y="0.00" speed="10.00"/></timestep>
  <timestep time="21.00"/>
</fcd-export>
"""


def run_vehicle(directory, times, runtime, text=CSV, name="car.csv", devices=None, **mobility):
    """A car drives at 10 m/s past fogs at 0, 100 and 200 m, with a range of 40 m."""
    (directory / name).write_text(text)
    fogs = {"count": 3, "cpus": 9, "placement": [[0, 0], [100, 0], [200, 0]]}
    mobility = {"file": name, "units": {"time": "s"}} | mobility
    document = make_small_scenario(
        times, fogs=fogs, app={"runtime": runtime, "output": 1e5}, topology={"edges": [[0, 1], [1, 2]]}
    )
    return fogsim.run(document | {"devices": {"range": 40, "mobility": mobility} | (devices or {})})


@pytest.mark.parametrize(
    ("text", "name"),
    [(CSV, "car.csv"), (SUMO, "fcd.xml"), ("My car\n\nT;ID;X;Y\n20,0;car;200,0;0\n0;car;0;0\n", "car.csv")],
)
def test_nearby_fogs_track_position_and_coverage_gap_drops_task(working_directory, text, name):
    run = run_vehicle(working_directory, [1, 5, 9, 30], 0.5, text, name)
    assert run.tasks["node"].tolist() == ["fog-0", np.nan, "fog-1", "fog-2"]
    assert (run.tasks["status"][1], run.tasks["reason"][1], run.metrics["out_of_range"]) == (
        "dropped",
        "out-of-range",
        1,
    )


def test_result_is_forwarded_after_handover(working_directory):
    run = run_vehicle(working_directory, [1], 17)
    assert run.hops["target"].tolist() == ["fog-0", "fog-1", "fog-2", "device-0"]
    assert_allclose(run.tasks[TIME_COLUMNS], [[1, 1, 1, 18, 18.3]])
    assert run.events.query("event == 'handover'")[["time", "node", "peer"]].values.tolist() == [[18, "fog-0", "fog-2"]]
    assert run.metrics["handovers_mean"] == 1


def test_result_for_out_of_range_device_fails(working_directory):
    tasks = run_vehicle(working_directory, [1], 4).tasks
    assert tasks[["status", "reason", "finished", "ended"]].values.tolist() == [["failed", "out-of-range", 5, 5]]


def test_device_is_absent_outside_recording(working_directory):
    assert run_vehicle(working_directory, [19, 21], 0, outside="absent").tasks["status"].tolist() == ["done", "dropped"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": CSV + "20,car,5,0\n"}, "row 4, column 'time'.*second position"),
        ({"text": CSV + "30,Car,5,0\n"}, "row 4, column 'device'.*nearly 'car'"),
        ({"text": CSV + "x,car,5,0\n"}, "row 4, column 'time'"),
        ({"text": CSV.replace("device", "who")}, "no column for device"),
        ({"units": None}, "which unit"),
        ({"devices": {"count": 2}}, "the file has 1 devices"),
        ({"text": "time,id,lat,lon\n0,a,1,1\n"}, " in metres; use the same coordinates"),
        ({"text": "<routes/>", "name": "a.xml"}, "no timestep"),
    ],
)
def test_invalid_track_file_is_rejected(working_directory, options, cause):
    with pytest.raises(fogsim.ScenarioError, match=cause):
        run_vehicle(working_directory, [1], 1, **options)


class NeighborRecorder(fogsim.Policy):
    def setup(self, world):
        self.neighbors_by_task = {}

    def at_device(self, decision):
        self.neighbors_by_task[decision.task.id] = [fog.index for fog in decision.neighbors]
        return decision.fogs[0]


@pytest.mark.parametrize("is_geographic", [False, True])
def test_random_waypoint_speed_and_nearest_fogs_match_tracks(is_geographic):
    fogs, axes, scale = {"count": 30}, ["x", "y"], 1
    if is_geographic:  # At the equator, a degree is the same in both directions.
        degrees = np.random.default_rng(1).uniform(0, 0.005, (30, 2)).tolist()
        fogs["placement"] = [{"longitude": lon, "latitude": lat} for lon, lat in degrees]
        axes, scale = ["longitude", "latitude"], 111_195.08
    devices = {"count": 5, "range": 90, "mobility": {"model": "random-waypoint", "speed": "15 m/s", "pause": "2 s"}}
    run = fogsim.run(
        make_small_scenario(fogs=fogs, devices=devices, app={"arrivals": {"poisson": 0.3}}, duration=900),
        policy=NeighborRecorder,
    )
    sites = run.nodes[axes].to_numpy()[:30] * scale
    for device, track in run.table("tracks").groupby("device", observed=True):
        points, intervals = track[axes].to_numpy() * scale, np.diff(track["time"])
        assert_allclose(np.linalg.norm(np.diff(points, axis=0), axis=1)[::2] / intervals[::2], 15, rtol=1e-5)
        assert_allclose(intervals[1::2], 2)
        for task in run.tasks[run.tasks["device"] == device].itertuples():
            position = [np.interp(task.created, track["time"], axis) for axis in points.T]
            distance = pd.Series(np.linalg.norm(sites - position, axis=1))
            assert (
                run.policy.neighbors_by_task.get(task.task, []) == distance[distance <= 90].nsmallest(3).index.tolist()
            )
