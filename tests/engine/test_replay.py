import pandas as pd
import pytest

import fogsim
from fogsim.scenario.offered_load import compute_offered_load

BASE_SCENARIO = {"duration": "100 s", "fogs": {"count": 2, "cpu_speed": "1 GHz"}, "devices": {"count": 3}}
SECOND_UNITS = {"created": "s", "runtime": "s"}


def make_replay_scenario(directory, text, app=None, **replay):
    (directory / "tasks.csv").write_text(text, "utf-8")
    return BASE_SCENARIO | {"apps": {"replay": {"file": directory / "tasks.csv", **replay}, **(app or {})}}


def test_rows_are_sorted_stably(working_directory):
    columns = {"created": "When", "input": "Size", "cycles_per_bit": "Work", "deadline": "DDL"}
    units = {"created": "ms", "input": "kB", "deadline": "s"}
    text = "When,Size,Work,DDL\n3000,1,10,5\n300,9,10,\n3000,2,20,6\n100000,1,1,1\n"
    run = fogsim.run(make_replay_scenario(working_directory, text, {"output": "1 B"}, columns=columns, units=units))
    assert run.tasks[["created", "input", "cycles", "output"]].to_numpy().tolist() == [
        [0.3, 72_000, 720_000, 8],
        [3, 8000, 80_000, 8],
        [3, 16_000, 320_000, 8],
    ]
    assert run.tasks.due.fillna(-1).tolist() == [-1, 8, 9]
    assert "1 rows at or after the duration" in run.notices[0]
    assert "1 rows with an empty cell have no deadline" in run.notices[0]
    pd.testing.assert_frame_equal(fogsim.run(run.scenario).tasks, run.tasks)


def test_column_mapping_uses_units_and_reports_unused_columns(working_directory):
    run = fogsim.run(
        make_replay_scenario(
            working_directory, "when,runtime,priority\n1,2,3\n", columns={"created": "when"}, units=SECOND_UNITS
        )
    )
    assert (run.tasks.runtime[0], run.tasks.priority[0]) == (2, 0)
    assert "not used: priority" in run.notices[0]


def test_window_and_time_scale(working_directory):
    text = "created,runtime,due\n5,1,6\n10,1,13\n14,1,15\n20,1,21\n"
    run = fogsim.run(
        make_replay_scenario(
            working_directory, text, units=SECOND_UNITS | {"due": "s"}, window=["10 s", "20 s"], time_scale=0.5
        )
    )
    assert run.tasks[["created", "runtime", "due"]].to_numpy().tolist() == [[0, 1, 3], [2, 1, 3]]
    assert "2 rows outside the window" in run.notices[0]


@pytest.mark.parametrize(
    ("text", "options", "created"),
    [
        ("ended,duration,runtime\n9,2,1\n8,7,1\n", {"units": {"ended": "s", "duration": "s"}}, [1, 7]),
        ("ended,runtime\n2025-01-01 00:00:09,2\n2025-01-01 00:00:08,7\n", {}, [0, 6]),
        (
            "created,runtime\n1700000003000,1\n1700000001000,1\n",
            {"units": {"created": "ms"}, "origin": "first"},
            [0, 2],
        ),
        ("created,runtime\n2025-01-01 00:00:09.0000001,1\n", {"origin": "2025-01-01"}, [9.0000001]),
        ("created,runtime\n03/04/2025 23:59:59,1\n04/04/2025 00:00:01,1\n", {"dates": "day-first"}, [0, 2]),
    ],
)
def test_time_formats(working_directory, text, options, created):
    options = options | {"units": {"runtime": "s"} | options.get("units", {})}
    assert fogsim.run(make_replay_scenario(working_directory, text, **options)).tasks.created.tolist() == created


@pytest.mark.parametrize(
    ("device_ids", "devices"),
    [("device-2 device-0 device-2", [2, 0, 2]), ("2 0 2", [2, 0, 2]), ("n10 n2 n10", [1, 0, 1])],
)
def test_device_column(working_directory, device_ids, devices):
    text = "created,runtime,device\n" + "".join(f"{row},1,{name}\n" for row, name in enumerate(device_ids.split()))
    assert fogsim.run(make_replay_scenario(working_directory, text, units=SECOND_UNITS)).tasks.device.tolist() == [
        f"device-{n}" for n in devices
    ]


def test_devices_are_assigned_by_seed_and_app(working_directory):
    text = "created,runtime,app\n" + "1,0,a\n2,0,b\n" * 150
    groups = [{"name": "x", "count": 3, "apps": ["a"]}, {"name": "y", "count": 1, "apps": ["b"]}]
    config = make_replay_scenario(working_directory, text, units=SECOND_UNITS) | {"devices": groups}
    first, repeated, other = (fogsim.run(config, seed=seed).tasks for seed in (1, 1, 2))
    assert first.device.tolist() == repeated.device.tolist() != other.device.tolist()
    counts = first.groupby(["app", "device"], observed=True).size()
    assert counts["b"].to_dict() == {"y-0": 150}
    assert counts["a"].to_dict() == pytest.approx({"x-0": 50, "x-1": 50, "x-2": 50}, abs=20)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("created,runtime\n1,1\n", {"units": {"created": "s"}}, "does not say which unit 'runtime'"),
        ("created,runtime\n1,1\n", {"units": {"created": "kB"}}, "units.created: 'kB' measures a size"),
        ("created,runtime\n1,1\n", {"columns": {"created": "creatd"}}, "did you mean 'created'"),
        ("created,runtime\n1,1\n\n2,-1\n", {}, "tasks.csv, row 4, column 'runtime': '-1' is below 0"),
        ("created,runtime\n1,\n", {}, "row 2, column 'runtime': an empty value"),
        ("created,runtime\n1700000000,1\n", {}, "origin: first"),
        ("created,runtime\n-1,1\n", {}, "before time 0"),
        ("created,runtime,cycles\n1,1,1\n", {}, "both runtime and cycles"),
        ("created\n1\n", {"units": {"created": "s"}}, "a task needs work"),
        ("created,took\n1,1\n", {}, "no column for runtime, which has a unit"),
        ("created,runtime,device\n1,1,device-0\n1,1,device-7\n", {}, "row 3.*no device is named 'device-7'"),
        ("created,runtime,device\n1,1,a\n1,1,b\n1,1,c\n1,1,d\n", {}, "4 different devices, but 3"),
    ],
)
def test_invalid_file_raises_scenario_error(working_directory, text, options, message):
    with pytest.raises(fogsim.ScenarioError, match=message):
        fogsim.run(make_replay_scenario(working_directory, text, **{"units": SECOND_UNITS} | options))


def test_offered_load_counts_replayed_rows(working_directory):
    config = make_replay_scenario(working_directory, "created,runtime\n1,30\n2,20\n500,9\n", units=SECOND_UNITS)
    load = compute_offered_load(fogsim.load_scenario(config))
    assert (load.tasks, load.cpu) == (2, 50 / 200)


@pytest.mark.parametrize(("name", "duration"), [("hfco", "60 s"), ("factory", "11 s"), ("hospital", "70 s")])
def test_replayed_run_gives_same_result(working_directory, name, duration):
    overrides = {"duration": duration, "warmup": "1 s"}
    first = fogsim.run(name, overrides=overrides, seed=4)
    first.save("first")
    repeated = fogsim.run(name, overrides=overrides | {"apps": {"replay": {"file": "first/tasks.parquet"}}}, seed=4)
    pd.testing.assert_frame_equal(repeated.tasks, first.tasks, check_exact=True)
    assert repeated.metrics == pytest.approx(first.metrics, rel=0, abs=0, nan_ok=True)


def test_replay_overrides_inherited_arrivals_and_attributes(working_directory):
    (working_directory / "tasks.csv").write_text("created,cycles\n2,5e9\n")
    (working_directory / "replay.yaml").write_text(
        "extends: hfco\napps: {replay: {file: tasks.csv, units: {created: s}}}"
    )
    run = fogsim.run("replay.yaml")
    assert (run.tasks.cycles.tolist(), run.tasks.runtime.isna().all()) == ([5e9], True)
    assert "replace the app's runtime" in run.notices[0]


def test_rows_are_filtered_by_app(working_directory):
    overrides = {"duration": "11 s"}
    first = fogsim.run("factory", overrides=overrides)
    first.tasks.to_csv("tasks.csv", index=False)
    repeated = fogsim.run(
        "factory", overrides=overrides | {f"apps.{app}.replay.file": "tasks.csv" for app in first.tasks.app.unique()}
    )
    pd.testing.assert_frame_equal(repeated.tasks, first.tasks, check_exact=True)
