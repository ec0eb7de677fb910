import itertools
import json
import shutil
from pathlib import Path

import networkx as nx
import pandas as pd
import pyarrow.parquet as pq
import pytest
from small import make_small_scenario

import fogsim
from fogsim.results import store


@pytest.fixture(scope="module")
def runs():
    return [fogsim.run("hfco", seed=seed, overrides={"duration": 40, "fogs.count": 2}) for seed in (1, 2)]


def test_save_and_load_round_trip(runs, working_directory):
    run, loaded = runs[0], fogsim.load(runs[0].save("out"))
    for name in ("tasks", "hops", "nodes", "links", "events"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(run, name), check_exact=True)
    assert loaded.metrics == pytest.approx(run.metrics, rel=0, abs=0, nan_ok=True)
    assert nx.utils.graphs_equal(loaded.topology, run.topology)
    pd.testing.assert_frame_equal(fogsim.run("out/manifest.json").tasks, run.tasks)


@pytest.mark.parametrize(
    "filters", [{}, {"status": "done"}, {"start": 10, "end": 20}, {"status": "failed"}, {"node": "fog-1"}, {"task": 77}]
)
@pytest.mark.parametrize("count", [1, 10, 10_000])
def test_slowest_matches_sorted_breakdown(runs, working_directory, monkeypatch, filters, count):
    monkeypatch.setattr(store, "ROW_GROUP_SIZE", 37)
    expected = (
        runs[0].journeys(**filters).compute_breakdown().sort_values("total", ascending=False, kind="stable")[:count]
    )
    for run in (runs[0], fogsim.load(runs[0].save("out"))):
        slowest = run.slowest(count, **filters).set_index("task")
        pd.testing.assert_frame_equal(slowest[expected.columns], expected, check_exact=True)
        assert slowest["node"].tolist() == runs[0].tasks["node"][expected.index].tolist()


def test_slowest_reads_only_row_groups_of_its_tasks(working_directory, monkeypatch):
    monkeypatch.setattr(store, "ROW_GROUP_SIZE", 2)
    run = fogsim.load(fogsim.run(make_small_scenario([0, 2, 4, 4, 7, 9])).save("out"))  # Only task 3 waits.
    read_row_group, indices = pq.ParquetFile.read_row_group, []
    monkeypatch.setattr(
        pq.ParquetFile, "read_row_group", lambda file, index: indices.append(index) or read_row_group(file, index)
    )
    assert run.slowest(1)["task"].tolist() == [3]
    assert indices == [1, 1]  # Of the task table and of the hop table.
    assert run.slowest(3)["task"].tolist() == [3, 0, 1]  # Ties go to the lowest id.


def test_format_1_opens():
    run = fogsim.load(Path(__file__).with_name("run-format-1"))
    assert run.tasks["completed"].tolist() == pytest.approx([5.7, 9.7])
    assert (len(run.events), len(run.topology), run.metrics["delay_mean"]) == (17, 3, pytest.approx(2.85))


def test_nan_metric_is_stored_as_null(working_directory):
    fogsim.run(make_small_scenario(app={"cpu": 9e9})).save("out")
    assert json.loads((working_directory / "out" / "metrics.json").read_text())["delay_mean"] is None


def test_load_imports_no_policy_code(working_directory):
    (working_directory / "mine.py").write_text(
        "from fogsim.policies.fog.plain import Nearest\nopen('ran', 'w').close()"
    )
    fogsim.run(make_small_scenario(), policy="mine.py:Nearest").save("out")
    (working_directory / "ran").unlink()
    (working_directory / "mine.py").write_text("open('ran', 'w').close()")
    assert len(fogsim.load("out").events) and not (working_directory / "ran").exists()


@pytest.mark.parametrize("with_run", [False, True])
@pytest.mark.parametrize("name", ["thesis.tex", "slots.parquet"])
def test_save_rejects_directory_with_other_files(runs, working_directory, with_run, name):
    directory = runs[0].save("out") if with_run else working_directory
    (directory / name).write_text("mine")
    before = {path: path.read_bytes() for path in directory.iterdir()}
    with pytest.raises(fogsim.ResultsError, match=name):
        runs[1].save(directory, overwrite=True)
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_interrupted_save_is_atomic(runs, working_directory, monkeypatch):
    seeds = []
    for failing_step in itertools.count():
        shutil.rmtree("out", ignore_errors=True)
        runs[0].save("out")
        steps = itertools.count()

        def inject_interrupt(method, steps=steps, failing_step=failing_step):
            def call_method(*arguments):
                if next(steps) == failing_step:
                    raise KeyboardInterrupt
                return method(*arguments)

            return call_method

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "rmdir"):
                patch.setattr(Path, name, inject_interrupt(getattr(Path, name)))
            try:
                runs[1].save("out", overwrite=True)
                break
            except KeyboardInterrupt:
                loaded = fogsim.load("out")
        seeds.append(loaded.seed)
        assert loaded.metrics["tasks"] == runs[loaded.seed - 1].metrics["tasks"]
        pd.testing.assert_frame_equal(loaded.events, runs[loaded.seed - 1].events)
        assert fogsim.load(runs[0].save("out", overwrite=True)).seed == 1
    assert set(seeds) == {1, 2}


def test_reading_replaced_run_raises_error(runs, working_directory):
    opened = fogsim.load(runs[0].save("out"))
    runs[1].save("out", overwrite=True)
    with pytest.raises(fogsim.ResultsError, match="changed since"):
        opened.table("tasks")
