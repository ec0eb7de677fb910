"""Files of positions over time: their clock, coordinates and table options."""

import gzip
from pathlib import Path

import pytest
from builders import has_notice, make_scenario

import fogsim

pytestmark = pytest.mark.usefixtures("working_directory")
FOG_AT_ORIGIN = {"cpu_speed": 1e9, "placement": [[0, 0]]}
EVERY_SECOND = {"arrivals": {"periodic": 1}, "runtime": 0.01}
GEO_OPTION = '<output><fcd-output.geo value="true"/></output>'
STEPS = (
    '<timestep time="0"><vehicle id="a" x="8.4" y="49.0"/></timestep>'
    '<timestep time="300"><vehicle id="a" x="8.5" y="49.0"/></timestep>'
)
GEO_FCD = f"<!-- <configuration>{GEO_OPTION}</configuration> -->\n<fcd-export>{STEPS}</fcd-export>"


def run_tracks(content, name="cars.csv", sections=None, **keys):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fogsim.run(make_scenario(devices={"range": 500, "mobility": {"file": name} | keys}, **sections or {}))


def make_csv(first, last):
    return f"time_s,device,x,y\n{first},car,0,0\n{last},car,2000,0\n"


def test_unix_seconds_require_origin():
    text, sections = make_csv(1700000000, 1700000060), {"fogs": FOG_AT_ORIGIN, "apps": EVERY_SECOND}
    with pytest.raises(fogsim.ScenarioError, match=r"mobility\.origin: .*1700000000 s"):
        run_tracks(text, sections=sections)
    assert run_tracks(text, sections=sections, origin="first").metrics["out_of_range"] == 45


@pytest.mark.parametrize(
    ("first", "last", "keys", "expected"),
    [
        (5, 65, {}, [5, 65]),
        (100, 160, {"origin": "zero"}, [100]),
        (1700000000, 1700000060, {"origin": "1700000010 s"}, [-10, 50]),
        ("2025-03-14 10:00:00", "2025-03-14 10:01:00", {}, [0, 60]),
        ("2025-03-14 10:00:00", "2025-03-14 10:01:00", {"origin": "2025-03-14 09:59:55"}, [5, 65]),
        ("03/04/2025 23:59:30", "04/04/2025 00:00:30", {"dates": "day-first"}, [0, 60]),
        ("10:00:00", "10:01:00", {}, [0, 60]),
    ],
)
def test_times_count_from_origin(first, last, keys, expected):
    run = run_tracks(make_csv(first, last), **keys)
    assert run.table("tracks").time.tolist() == fogsim.run(run.scenario).table("tracks").time.tolist() == expected


@pytest.mark.parametrize(("origin", "expected_x"), [("0 s", 0), ("25 s", 500), ("70 s", 2000)])
def test_node_table_has_position_at_time_zero(origin, expected_x):
    nodes = run_tracks(make_csv(10, 70) + "5,bus,7,7\n", origin=origin).nodes
    assert nodes[["file_id", "x"]][-2:].to_numpy().tolist() == [["car", expected_x], ["bus", 7]]


def test_dated_tracks_of_two_groups_share_a_clock():
    Path("cars.csv").write_text(make_csv("2025-03-14 10:00:00", "2025-03-14 10:01:00"))
    Path("buses.csv").write_text(make_csv("2025-03-14 10:00:20", "2025-03-14 10:01:20"))
    devices = [{"name": name, "mobility": {"file": f"{name}.csv"}} for name in ("cars", "buses")]
    assert fogsim.run(make_scenario(devices=devices)).table("tracks").time.tolist() == [0, 60, 20, 80]


def test_origin_after_last_position_is_rejected():
    with pytest.raises(fogsim.ScenarioError, match=r"mobility\.origin: .*from -100 s to -40 s"):
        run_tracks(make_csv(0, 60), origin="100 s")


def run_with_replay(track_times, task_times, replay_keys=None, **keys):
    Path("tasks.csv").write_text("created_s\n" + "\n".join(map(str, task_times)))
    apps = {"runtime": 0.01, "replay": {"file": "tasks.csv"} | (replay_keys or {})}
    return run_tracks(make_csv(*track_times), sections={"fogs": FOG_AT_ORIGIN, "apps": apps}, **keys)


DATED_TRACK = ["2025-03-14 10:00:00", "2025-03-14 10:01:00"]  # In range until 10:00:15.
DATED_TASKS = ["2025-03-14 10:00:10", "2025-03-14 10:00:14", "2025-03-14 10:00:16"]


@pytest.mark.parametrize(
    "replay_keys", [{}, {"origin": "2025-03-14 09:59:50"}, {"window": ["2 s", "1 min"], "time_scale": 2}], ids=str
)
def test_dated_tracks_follow_the_clock_of_a_dated_replay(replay_keys):
    run = run_with_replay(DATED_TRACK, DATED_TASKS, replay_keys)
    assert run.tasks.status.tolist()[-2:] == ["done", "dropped"]
    assert has_notice(run, "follow the clock of tasks.csv")


def test_replay_from_another_day_does_not_shift_tracks():
    run = run_with_replay(DATED_TRACK, ["2023-01-01 00:00:00", "2023-01-01 00:00:16"])
    assert (run.tasks.status.tolist(), run.notices) == (["done", "dropped"], [])


def test_unix_seconds_share_a_clock_through_one_origin():
    times = [1700000000, 1700000060], [1700000010, 1700000014, 1700000016]
    run = run_with_replay(*times, {"origin": "1700000000 s"}, origin="1700000000 s")
    assert (run.tasks.status.tolist(), run.notices) == (["done", "done", "dropped"], [])
    assert has_notice(run_with_replay(*times, {"origin": "first"}, origin="first"), "origin: 1700000010 s")


@pytest.mark.parametrize(
    ("content", "name", "keys"),
    [
        (GEO_FCD, "fcd.xml", {}),
        (gzip.compress(GEO_FCD.encode(), mtime=0), "fcd.xml.gz", {}),
        (f"<fcd-export><metadata>{GEO_OPTION}</metadata>{STEPS}</fcd-export>", "fcd.xml", {}),
        (f"<fcd-export>{STEPS}</fcd-export>", "fcd.xml", {"columns": {"longitude": "x", "latitude": "y"}}),
    ],
    ids=["comment", "gzip", "element", "mapped"],
)
def test_geographic_fcd_is_read_as_degrees(content, name, keys):
    tracks = run_tracks(content, name, **keys).table("tracks")
    assert tracks[["time", "longitude", "latitude"]].to_numpy().tolist() == [[0, 8.4, 49], [300, 8.5, 49]]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (GEO_FCD.replace("true", "false"), "fcd.xml"),
        ("timestep_time;vehicle_id;vehicle_x;vehicle_y\n0 s;a;8.4;49.0\n300 s;a;8.5;49.0\n", "fcd.csv"),
    ],
    ids=["xml", "csv"],
)
def test_positions_that_resemble_degrees_require_unit(content, name):
    with pytest.raises(fogsim.ScenarioError, match="may be degrees"):
        run_tracks(content, name)
    assert run_tracks(content, name, units={"x": "m", "y": "m"}).table("tracks").x.tolist() == [8.4, 8.5]


def test_fcd_clock_times_count_from_zero():
    steps = STEPS.replace('"0"', '"00:00:05.00"').replace('"300"', '"00:05:00.00"')
    assert run_tracks(GEO_FCD.replace(STEPS, steps), "fcd.xml").table("tracks").time.tolist() == [5, 300]


@pytest.mark.parametrize(
    ("content", "name", "keys", "notice"),
    [
        ("Time (ms),device,x_km,y [km],heading\n0,a,0,0,1\n30000,a,2,1,1\n", "cars.csv", {}, "heading"),
        ("time_ms,device,x,y\n0,a,0,0\n30,a,2000,1000\n", "cars.csv", {"units": {"time": "s"}}, None),
        (gzip.compress(b"time_s,device,x,y\n0,a,0,0\n30,a,2000,1000\n", mtime=0), "cars.csv.gz", {}, None),
        (
            "a  0    0    0\na 30 2000 1000\n",
            "cars.txt",
            {"header": False, "columns": {"device": 0, "time": 1, "x": 2, "y": 3}, "units": {"time": "s"}},
            None,
        ),
        ("time_s,id,x,y\n0,a,0,0\n5,b,NA,0\n9,,1,1\n30,a,2000,1000\n", "cars.csv", {"skip_invalid": True}, "2 rows"),
    ],
    ids=["header-units", "units-override", "gzip", "headerless", "skip-invalid"],
)
def test_table_options(content, name, keys, notice):
    run = run_tracks(content, name, {"fogs": FOG_AT_ORIGIN}, **keys)
    assert run.table("tracks")[["time", "x", "y"]].to_numpy().tolist() == [[0, 0, 0], [30, 2000, 1000]]
    assert has_notice(run, notice) if notice else run.notices == []


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"pause": "1 s"}, "pause"),
        ({"skip_invalid": True}, "skip_invalid"),
        ({"units": {"x": "m"}}, "units"),
        ({"file": None, "speed": 1, "origin": "first"}, "origin"),
        ({"file": None, "speed": 1, "outside": "absent"}, "outside"),
    ],
)
def test_key_without_effect_is_rejected(keys, key):
    with pytest.raises(fogsim.ScenarioError, match=rf"mobility\.{key}: "):
        run_tracks(GEO_FCD, "fcd.xml", **keys)
