"""The Perfetto export, and the constraints of the Trace Event Format."""

import itertools
import json
from pathlib import Path

import pandas as pd
import pytest
from small import make_small_scenario

import fogsim
from fogsim.report import json_rows, perfetto
from fogsim.report.export import export_trace


@pytest.fixture(scope="module")
def run():
    return fogsim.run("hfco", policy="fran", overrides={"duration": 25, "fogs.count": 3, "apps.output": 8e4})


def export_events(run, **filters):
    export_trace(run, "trace.json", **filters)
    events = pd.json_normalize(json.loads(Path("trace.json").read_text())["traceEvents"])
    tracks = events[events["name"] == "process_name"].set_index("pid")["args.name"]
    return events.assign(track=events["pid"].map(tracks))


def assert_no_overlap(slices):
    for _, lane in slices.sort_values(["ts", "dur"]).groupby("tid"):
        assert lane["pid"].nunique() == 1
        assert all(a.ts + a.dur <= b.ts for a, b in itertools.pairwise(lane[["ts", "dur"]].itertuples()))


def test_slices_are_complete_and_disjoint(run, working_directory):
    events = export_events(run)
    slices = events[events["ph"] == "X"]
    assert slices["cat"].value_counts().to_dict() == {"execution": len(run.tasks), "transmission": len(run.hops)}
    assert_no_overlap(slices)
    assert slices.loc[slices["track"] == "fog-0", "tid"].nunique() > 10
    assert {"cloud", "fog-0 > cloud", "device-3 uplink", "device-3 downlink"} <= set(slices["track"])
    pairs = events[events["ph"].isin(["b", "e"])].groupby("id2.local")
    assert set(pairs["ph"].sum()) == {"be"} and (pairs["ts"].diff().dropna() >= 0).all()
    assert (events[["ts", "dur"]].fillna(0) % 1 == 0).all(axis=None)


def test_endpoints_are_rounded_before_duration(working_directory):
    # Back to back from 0.6 us, for 1.6 us each: rounded starts and durations would give 1 to 3, and then 2 to 4.
    events = export_events(fogsim.run(make_small_scenario([0.6e-6] * 3, app={"runtime": 1.6e-6})))
    assert events.loc[events["ph"] == "X", ["ts", "dur"]].values.tolist() == [[1, 1], [2, 2], [4, 1]]
    assert events.loc[events["ph"] == "X", "tid"].nunique() == 1


def test_queue_counter_includes_filtered_tasks(working_directory):
    events = export_events(fogsim.run(make_small_scenario([0, 0.25, 0.5])), task=2)
    counter = events[(events["ph"] == "C") & (events["track"] == "fog-0")]
    assert counter[["ts", "args.length"]].values.tolist() == [[5e5, 2], [1e6, 1], [2e6, 0]]
    assert set(events["args.task"].dropna()) == {2}


def test_names_are_escaped_across_batches(working_directory, monkeypatch):
    monkeypatch.setattr(json_rows, "_BATCH_SIZE", 2)
    name = '"},$task \\ \u0141'
    run = fogsim.run(make_small_scenario([0, 0.25, 0.5], fogs={"name": name}))
    run.tasks["app"] = run.tasks["app"].cat.rename_categories([f"{name}\n\x1b"])
    slices = export_events(run).query("cat == 'execution'")
    expected = [[f"task {task}", f"{name}-0", f"{name}\n\x1b", task * 1e6] for task in range(3)]
    assert slices[["name", "track", "args.app", "ts"]].values.tolist() == expected


def test_filters_select_events(run, working_directory):
    events = export_events(run, node="fog-1", status="done", event="started", start=15, end="20 s").query("ph == 'X'")
    expected = run.tasks.query("node == 'fog-1' and status == 'done' and started <= 20 and finished >= 15")
    assert sorted(events["args.task"]) == expected["task"].tolist() != []
    assert events["ts"].min() >= 15e6 and (events["ts"] + events["dur"]).max() == 20e6
    assert export_trace(run, "none.json", status="failed") == 0
    assert json.loads(Path("none.json").read_text())["traceEvents"] == []


def test_task_limit_error_preserves_existing_file(run, working_directory, monkeypatch):
    monkeypatch.setattr(perfetto, "MAX_TASKS", 10)
    Path("trace.json").write_text("old")
    with pytest.raises(fogsim.FogsimError, match="choose a window"):
        export_trace(run, "trace.json")
    assert [path.read_text() for path in working_directory.iterdir()] == ["old"]


def test_graphml_suffix_error_names_export_topology(run, working_directory):
    with pytest.raises(fogsim.FogsimError, match=r"run\.export_topology"):
        export_trace(run, "network.graphml")
