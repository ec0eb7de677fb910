"""`fogsim trace`, and its filters and explanations."""

import io
import itertools
import json
import shutil
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from small import make_small_scenario

import fogsim
from fogsim.results import store
from fogsim.results.trace import selection

CELL_OVERRIDES = {"cells.users": 4, "cells.episodes": 2, "cells.slots": 5, "cells.evaluation_slots": 5}


@pytest.fixture(scope="module")
def run():
    return fogsim.run("hfco", overrides={"duration": 25, "fogs.count": 3, "apps.output": 8e4}, record_decisions=True)


@pytest.fixture(scope="module")
def run_directory(run, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "ROW_GROUP_SIZE", 100)
        return run.save(tmp_path_factory.mktemp("run"))


@pytest.fixture
def terminal_cli(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def run_command(*arguments):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        return cli(*arguments)

    return run_command


def parse_piped_output(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), sep="\t", engine="pyarrow")


def to_lists(table):
    return table.astype(object).where(table.notna(), None).values.tolist()


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ("", "time >= 0"),
        ("--node fog-1 --node cloud", "node in ['fog-1', 'cloud']"),
        ("--event Queued,forwarded", "event in ['queued', 'forwarded']"),
        ("--from 9000ms --to 0.2min", "9 <= time <= 12"),
        ("--status late --node fog-0 --from 20s", "status == 'late' and node == 'fog-0' and time >= 20"),
        ("--task 230 --from 0", "task == 230"),
        ("--from 1h", "time < 0"),
        ("--status failed", "time < 0"),
    ],
)
def test_filters_match_event_query(cli, run, run_directory, monkeypatch, options, query):
    monkeypatch.setattr(selection, "_CHUNK_SIZE", 150)
    expected = run.events.join(run.tasks["status"], on="task").query(query).drop(columns="status")
    assert to_lists(parse_piped_output(cli("trace", run_directory, *options.split()))) == to_lists(expected)
    for suffix, read in ((".csv", pd.read_csv), (".parquet", pd.read_parquet)):
        assert cli("trace", run_directory, *options.split(), "--export", f"out/events{suffix}").status == 0
        assert to_lists(read(f"out/events{suffix}").round({"time": 9})) == to_lists(expected.round({"time": 9}))


def test_slowest_tasks_match_sorted_table(cli, run, run_directory):
    tasks = run.tasks.assign(response=run.tasks["completed"] - run.tasks["created"]).query("node == 'cloud'")
    expected = tasks.sort_values("response", ascending=False).head(4)
    table = parse_piped_output(cli("trace", run_directory, "--slowest", 4, "--node", "cloud"))
    assert table[["task", "total"]].values.tolist() == expected[["task", "response"]].values.tolist()


def test_task_explanation_matches_manual_timeline(cli):
    cli("run", Path(__file__).parents[1] / "engine" / "timeline.yaml", "--record-decisions", "--out", "run")
    lines = [" ".join(line.split()) for line in cli("trace", "run", "--task", 1).out.splitlines()]
    assert lines[0] == "Task 1 (app) from device-0 was done on fog-0 in 9.2 s."
    assert [line for line in lines if line[:1].isdigit()] == [
        "0.500000 device-0 is created",
        "0.500000 device-0 is sent to fog-0",
        "0.500000 device-0 > fog-0 waits for the link 500 ms",
        "1.000000 device-0 > fog-0 is transmitted 1 s",
        "2.000000 device-0 > fog-0 propagates 100 ms",
        "2.100000 fog-0 is kept",
        "2.100000 fog-0 waits in the queue 3 s",
        "5.100000 fog-0 runs 4 s",
        "9.100000 fog-0 > device-0 its result is transmitted 500 ms",
        "9.600000 fog-0 > device-0 its result propagates 100 ms",
        "9.700000 device-0 ends as done",
    ]
    assert {"Node queueing 3 s 32.6 %", "fog-0 chosen 0 0 0.0 % 1.6 s"} <= set(lines)


def test_explain_reads_partial_tables(run, run_directory):
    stored = fogsim.load(run_directory)
    for task in (0, 99, 100, len(run.tasks) - 1):
        assert repr(stored.explain(task)) == repr(run.explain(task))
    assert all(isinstance(stored._tables[name], store.StoredTable) for name in ("tasks", "hops", "decisions"))
    assert_frame_equal(stored.breakdown, run.breakdown)


def test_terminal_output_is_truncated_with_units(terminal_cli, run_directory):
    result = terminal_cli("trace", run_directory)
    assert 200 < len(result.out.splitlines()) < 205 and "first 200 rows" in result.err
    assert "late: startup" in terminal_cli("trace", run_directory, "--by", "cause").out
    assert " ms " in terminal_cli("trace", run_directory, "--slowest", 3).out
    assert "No rows match" in terminal_cli("trace", run_directory, "--from", "1h").err


def test_slot_optimum_matches_brute_force(cli):
    fogsim.run("col", overrides=CELL_OVERRIDES, policy="all-offload").save("cell")
    users = fogsim.load("cell").explain_slot(12).users
    power, bits, cycles, local_speed, server_speed = users[
        ["rx_power", "input", "cycles", "local_speed", "server_speed"]
    ].values.T

    def compute_total_delay(is_offloaded):
        noise = 1 + np.array([power[is_offloaded & (power < user_power)].sum() for user_power in power])
        remote = bits / (20e6 * np.log2(1 + power / noise)) + cycles * is_offloaded.sum() / server_speed
        return np.where(is_offloaded, remote, cycles / local_speed).sum()

    optimum = min(map(np.array, itertools.product([False, True], repeat=4)), key=compute_total_delay)
    assert users["optimal_offloaded"].tolist() == optimum.tolist()
    assert (
        f"with 4 of 4 users offloading; the optimum has {compute_total_delay(optimum):.4g} s"
        in cli("trace", "cell", "--slot", 12).out
    )
    assert len(parse_piped_output(cli("trace", "cell"))) == 60
    for options, message in (("--slot 15", "slots 0 to 14"), ("--task 1", "only a cell"), ("--export a.json", ".csv")):
        assert message in cli("trace", "cell", *options.split()).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--task 99999999999999999999999", "this run has tasks 0 to"),
        ("--task -1", "there is no task -1"),
        ("--node fog1", "did you mean 'fog-1'"),
        ("--event start", "did you mean 'started'"),
        ("--status blocked", "there is no status"),
        ("--from 10", "has no unit"),
        ("--from 2s --to 1s", "before its start"),
        ("--slowest 0", "at least 1"),
        ("--slot 1", "no cell"),
        ("--by apps", "did you mean 'app'"),
        ("--by app --status late", "mutually exclusive"),
        ("--export events.xlsx", ".csv or .parquet"),
    ],
)
def test_invalid_option_reports_cause(cli, run_directory, options, message):
    result = cli("trace", run_directory, *options.split())
    assert (result.status, result.out) == (2, "") and message in result.err


def test_topology_export(cli, run, run_directory):
    assert cli("trace", run_directory, "--export", "net.graphml").status == 0
    assert nx.utils.edges_equal(nx.read_graphml("net.graphml").edges, run.topology.edges)


def test_export_preserves_run_files(cli, run_directory):
    for name in ("tasks.parquet", "manifest.json"):
        before = (run_directory / name).read_bytes()
        assert "part of a stored run" in cli("trace", run_directory, "--export", run_directory / name).err
        assert (run_directory / name).read_bytes() == before


def edit_manifest(**changes):
    path = Path("run/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("command", ["trace", "report"])
@pytest.mark.parametrize(
    ("corrupt_run", "message"),
    [
        (lambda: shutil.rmtree("run"), "there is no such"),
        (lambda: Path("run/hops.parquet").unlink(), "hops.parquet is missing"),
        (lambda: Path("run/tasks.parquet").write_bytes(b"PAR1"), "tasks.parquet is"),
        (lambda: Path("run/manifest.json").write_text('{"seed'), "is damaged"),
        (lambda: edit_manifest(tables={"tasks": 1}), "not the manifest"),
        (lambda: edit_manifest(format_version=99), "upgrade fogsim"),
    ],
)
def test_corrupt_directory_reports_cause(cli, run_directory, command, corrupt_run, message):
    shutil.copytree(run_directory, "run")
    corrupt_run()
    result = cli(command, "run")
    assert result.status == 2 and message in result.err


def test_names_are_escaped(cli, terminal_cli):
    name = "=[red]<b>$x$"
    run = fogsim.run(make_small_scenario(app={"name": name}, fogs={"name": name}))
    run.tasks["app"] = run.tasks["app"].cat.rename_categories(["a\x1b[2J\tb\nc"])
    run.save("run")
    assert parse_piped_output(cli("trace", "run", "--by", "app"))["app"].tolist() == [r"a\x1b[2J\tb\nc"]
    cli("trace", "run", "--export", "events.csv")
    assert f"'{name}-0" in set(pd.read_csv("events.csv")["node"])
    explanation = terminal_cli("trace", "run", "--task", 0).out
    assert f"is sent to {name}-0" in explanation and "\x1b[2J" not in explanation
    assert "<b>" not in run.explain(0)._repr_html_()


def test_run_repr_html():
    page = fogsim.run(
        make_small_scenario([0, 0], app={"deadline": 1}, policy={"name": "nearest", "label": "<i>"})
    )._repr_html_()
    assert "<td>50 %</td>" in page and "Policy &lt;i&gt;, seed 1" in page
