"""One id is one device across replayed files, placement files and mobility files."""

from pathlib import Path

import pytest
from builders import has_notice, make_scenario

import fogsim

pytestmark = pytest.mark.usefixtures("working_directory")


def make_app(ids, name="app"):
    Path(f"{name}.csv").write_text("created_s,device\n" + "".join(f"{t},{id_}\n" for t, id_ in enumerate(ids.split())))
    return {"name": name, "runtime": 0.1, "replay": {"file": f"{name}.csv"}}


def make_mobile_group(ids, name="car", **keys):
    Path(f"{name}.csv").write_text("time_s,device,x,y\n" + "".join(f"0,{id_},0,0\n" for id_ in ids.split()))
    return {"name": name, "mobility": {"file": f"{name}.csv"}} | keys


def make_placed_group(ids, column="name", name="site"):
    Path(f"{name}.csv").write_text(f"{column},x,y\n" + "".join(f"{id_},0,0\n" for id_ in ids.split()))
    return {"name": name, "placement": {"file": f"{name}.csv"}}


def get_task_devices(devices, *apps):
    """Return each app's devices, in order of creation."""
    tasks = fogsim.run(make_scenario(devices=devices, apps=list(apps))).tasks
    return [" ".join(tasks.device[tasks.app == app["name"]]) for app in apps]


@pytest.mark.parametrize(("near_id", "far_id"), [("red", "blue"), ("7", "3"), ("veh2", "veh10"), ("1", "0")])
def test_replay_and_mobility_match_device_ids(near_id, far_id):
    Path("cars.csv").write_text(f"time_s,device,x,y\n0,{near_id},0,0\n0,{far_id},5000,0\n")
    devices = {"range": 100, "mobility": {"file": "cars.csv"}}
    fogs = {"cpu_speed": 1e9, "placement": [[0, 0]]}
    run = fogsim.run(make_scenario(fogs=fogs, devices=devices, apps=make_app(f"{near_id} " * 9 + far_id)))
    assert run.metrics["blocking"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("file_ids", "task_ids", "expected"),
    [
        ("red blue", "blue", "car-1"),
        ("red blue", "car-1 red", "car-1 car-0"),
        ("red blue", "1 0", "car-1 car-0"),
        ("7 3", "3.0 7.0", "car-1 car-0"),
        ("EU NA", "NA", "car-1"),
        ("001 002 003", "1 2", "car-0 car-1"),
        ("2 1", "01 02", "car-1 car-0"),
    ],
)
def test_mobile_device_is_found_by_id_name_or_index(file_ids, task_ids, expected):
    assert get_task_devices(make_mobile_group(file_ids), make_app(task_ids)) == [expected]


@pytest.mark.parametrize(
    ("column", "expected"), [("name", "0 1"), ("id", "site-1 site-0"), ("Device", "site-1 site-0")]
)
def test_placed_device_is_found_by_id(column, expected):
    assert get_task_devices(make_placed_group("1 0", column), make_app("0 1")) == [expected]


def test_ids_span_groups():
    groups = [{"name": "phone", "count": 2}, make_mobile_group("red blue"), make_placed_group("gate")]
    assert get_task_devices(groups, make_app("blue u2 gate u1")) == ["car-1 phone-1 gate phone-0"]


def test_repeated_id_is_resolved_in_the_groups_of_the_app():
    groups = [make_mobile_group("1 0", apps=["a"]), make_mobile_group("0 1", "bus", apps=["b"])]
    assert get_task_devices(groups, make_app("0", "a"), make_app("0", "b")) == ["car-1", "bus-0"]


@pytest.mark.parametrize(
    ("first_ids", "second_ids", "expected"),
    [
        ("u2 u3", "u1 u2", ["device-1 device-2", "device-0 device-1"]),
        ("2 0", "2 77", ["device-2 device-0", "device-2 device-1"]),
    ],
)
def test_ids_span_replay_files(first_ids, second_ids, expected):
    assert get_task_devices({"count": 3}, make_app(first_ids, "a"), make_app(second_ids, "b")) == expected


def test_shared_id_gets_a_device_that_runs_both_apps():
    groups = [{"name": "x", "count": 1, "apps": ["a"]}, {"name": "y", "count": 1}]
    assert get_task_devices(groups, make_app("u1 u2", "a"), make_app("u1", "b")) == ["y-0 x-0", "y-0"]


@pytest.mark.parametrize(
    ("make_groups", "task_ids", "message"),
    [
        (lambda: [make_mobile_group("red blue")], "red bleu", "row 3.*no device is named 'bleu'; did you mean 'blue'"),
        (lambda: [make_mobile_group("red blue")], "n1 n2", "no device is named 'n1'"),
        (lambda: [make_mobile_group("1 2")], "0 1", "'1' may be the id of car-0, or the index of car-1"),
        (lambda: [make_mobile_group("a"), make_mobile_group("a", "bus")], "a", "may be car-0 or bus-0"),
        (lambda: [make_mobile_group("car-1 car-0")], "car-0", "may be car-0 or car-1"),
        (lambda: [make_placed_group("a a")], "a", r"may be a \(0\) or a \(1\)"),
        (lambda: [make_mobile_group("red"), {"count": 1}], "Red", "'Red' is nearly 'red'"),
        (lambda: [make_mobile_group("007"), {"count": 1}], "7", "'7' is nearly '007'"),
        (lambda: [make_placed_group("001 002", "id"), {"count": 1}], "1 2", "'1' is nearly '001'"),
        (lambda: [make_placed_group("01 001 002", "id")], "1 2", "'1' is nearly '001'"),
        (lambda: [make_placed_group("001 002", "id")], "1 001", "'1' is nearly '001'"),
        (lambda: [make_placed_group("001 002 003", "id")], "0 1 2", "no device is named '0'"),
    ],
)
def test_unknown_or_ambiguous_id_raises_scenario_error(make_groups, task_ids, message):
    with pytest.raises(fogsim.ScenarioError, match=message):
        get_task_devices(make_groups(), make_app(task_ids))


def test_index_that_differs_between_apps_raises_scenario_error():
    groups = [{"name": "x", "count": 1, "apps": ["a"]}, {"name": "y", "count": 1}]
    with pytest.raises(fogsim.ScenarioError, match="'0' is x-0 in the app 'a'"):
        get_task_devices(groups, make_app("0", "a"), make_app("0", "b"))


def test_missing_device_is_drawn_and_counted():
    run = fogsim.run(make_scenario(apps=make_app("u1 NA")))
    assert run.tasks.device.tolist() == ["device-0", "device-0"]
    assert has_notice(run, "1 rows with a missing device")


def test_results_show_file_ids():
    groups = [make_mobile_group("7 3"), {"name": "phone", "count": 1}, make_placed_group("gate", "id")]
    fogsim.run(make_scenario(devices=groups)).save("run")
    ids = fogsim.load("run").nodes.set_index("name").file_id.dropna()
    assert ids.to_dict() == {"car-0": "7", "car-1": "3", "site-0": "gate"}
