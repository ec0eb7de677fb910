"""One smoke test of each feature that relies on a library. .ci/lowest runs them on the lowest allowed versions."""

import gzip
import json
import pickle
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from builders import make_scenario

import fogsim
from fogsim.experiment.scenarios import load_scenario
from fogsim.scenario.loading.resolved import serialize_scenario
from fogsim.testing import check_policy

SHORT_CELL = {"cells.users": 3, "cells.episodes": 2, "cells.slots": 5, "cells.evaluation_slots": 5}


@pytest.fixture
def run_command(cli):
    def run(command_line):
        result = cli(*command_line.split())
        assert result.status == 0, result.err
        return result.out

    return run


def test_new_check_and_run_commands(run_command):
    assert "sweep" in run_command("--help") and "--vary" in run_command("sweep --help")
    assert "hfco" in run_command("list")
    assert "fogs" in json.loads(run_command("schema"))["properties"]
    run_command("new study")
    assert "duration" in run_command("check study.yaml")
    assert "blocking" in run_command("run study.yaml --out stored")


def test_scenario_error_names_key(cli):
    result = cli("check", "hfco", "--set", "fogs.cpu_sped=1GHz")
    assert result.status == 2 and "did you mean 'cpu_speed'" in result.err


def test_stored_run_trace_export_report_and_rerun(run_command):
    run_command("run hfco --set duration=10s --out stored")
    stored = fogsim.load("stored")
    for options in ("--task 5", "--by cause", "--slowest 3", "--from 1s --to 2s"):
        assert run_command(f"trace stored {options}")
    for name in ("events.csv", "events.parquet", "timeline.json", "network.graphml"):
        run_command(f"trace stored --export {name}")
    assert len(pd.read_csv("events.csv")) == len(pd.read_parquet("events.parquet")) > 0
    assert len(nx.read_graphml("network.graphml")) == len(stored.nodes)
    run_command("report stored")
    assert "Plotly" in Path("stored/report.html").read_text("utf-8")
    pd.testing.assert_frame_equal(fogsim.run("stored/manifest.json").tasks, stored.tasks)
    stored.tasks.to_csv("tasks.csv", index=False)
    for name in ("tasks.csv", "stored/tasks.parquet"):
        replayed = fogsim.run("hfco", overrides={"duration": 10, "apps": {"replay": {"file": name}}})
        assert replayed.tasks["created"].tolist() == pytest.approx(stored.tasks["created"].tolist())


@pytest.mark.parametrize("name", ["factory", "hospital", "vehicular", "backbone", "hybrid", "col"])
def test_shipped_scenario_run_and_report(run_command, name):
    if name == "backbone":
        pytest.importorskip("topohub")
    overrides = SHORT_CELL if name == "col" else {"duration": 3, "warmup": 0}
    fogsim.run(name, overrides=overrides).save("stored")
    run_command("report stored")
    assert "Plotly" in Path("stored/report.html").read_text("utf-8")


def test_task_columns_are_independent():
    tasks = fogsim.run(make_scenario()).tasks
    tasks.loc[0, "ended"] = -1.0
    assert tasks.loc[0, "completed"] > 0


def test_train_and_load_policy(run_command):
    run_command("train hfco --set duration=3s --episodes 1 --out trained.npz")
    assert "blocking" in run_command("run hfco --set duration=3s --set policy.file=trained.npz")


@pytest.mark.parametrize("policy", ["nearest", "all-local"])
def test_check_policy_accepts_built_in_policy(policy):
    assert check_policy(policy) == []


def test_scenario_pickle_round_trip():
    scenario = load_scenario("hfco")
    assert serialize_scenario(pickle.loads(pickle.dumps(scenario))) == serialize_scenario(scenario)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tasks.csv", b"created (ms),runtime (s),device\n500,2,a\n1500,,b\n"),
        ("tasks.csv", "created;runtime;device\n0.5 s;2 s;Zo\u00eb\n1.5 s;1 s;b\n".encode("cp1252")),
        ("tasks.tsv.gz", gzip.compress(b"created (s)\truntime (s)\n0.5\t2\n1.5\t1\n")),
        ("tasks.txt", b"created  runtime\n0.5s     2s\n1.5s     1s\n"),
    ],
    ids=["header units", "cp1252", "gzip", "aligned"],
)
def test_table_replay(working_directory, name, content):
    Path(name).write_bytes(content)
    tasks = fogsim.run(make_scenario(devices={"count": 2}, apps={"replay": {"file": name}, "runtime": 1})).tasks
    assert tasks[["created", "runtime"]].to_numpy().tolist() == [[0.5, 2], [1.5, 1]]


def test_timestamp_replay(working_directory):
    Path("tasks.csv").write_text("created\n2024-03-01 12:00:00.0\n2024-03-01 12:00:01.5\n")
    apps = {"replay": {"file": "tasks.csv", "origin": "first"}, "runtime": 1}
    assert fogsim.run(make_scenario(apps=apps)).tasks["created"].tolist() == [0, 1.5]


@pytest.mark.parametrize(("name", "write_graph"), [("ring.graphml", nx.write_graphml), ("ring.gml", nx.write_gml)])
def test_network_import(working_directory, name, write_graph):
    write_graph(nx.cycle_graph(4), name)
    run = fogsim.run(make_scenario(topology={"file": name}, fogs={"cpu_speed": 1e9}))
    assert (run.nodes["kind"] == "fog").sum() == 4


def test_topohub_import():
    pytest.importorskip("topohub")
    run = fogsim.run(make_scenario(topology={"named": "topozoo/Abilene"}, fogs={"cpu_speed": 1e9}))
    assert (run.nodes["kind"] == "fog").sum() == 11 and "New York" in run.nodes["name"].tolist()


@pytest.mark.parametrize(("name", "overrides"), [("Offloading-v0", {"duration": 2}), ("Cell-v0", SHORT_CELL)])
def test_environment_passes_gymnasium_checker(name, overrides):
    gymnasium = pytest.importorskip("gymnasium")
    from gymnasium.utils.env_checker import check_env

    check_env(gymnasium.make(f"fogsim.gym:fogsim/{name}", overrides=overrides).unwrapped)


def test_exact_solver_minimizes_blocking():
    pytest.importorskip("ortools")
    apps = {"arrivals": {"times": [0, 0, 0]}, "runtime": 1, "deadline": 2.5}
    scenario = make_scenario(apps=apps, fogs={"count": 1, "cpu_speed": 1e9}, cloud={"startup": 10})
    assert fogsim.run(scenario, policy="exact").metrics["blocking"] == pytest.approx(1 / 3)


def test_sweep_writes_tables_and_figures(run_command):
    values = "--vary fogs.count=3,5 --vary policy=nearest,cloud-only --metrics cloud_share"
    run_command(
        f"sweep hfco --set duration=2s --set devices.run_locally=by-policy {values} --seeds 2 --jobs 2 --out study"
    )
    assert pd.read_csv("study/summary.csv").query("policy == 'cloud-only'")["cloud_share"].tolist() == [1, 1]
    assert list(Path("study/figures").glob("*.pdf")) and Path("study/report.html").is_file()


def test_sweep_on_dask():
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        study = fogsim.sweep(make_scenario(), policy="cloud-only", seeds=2, executor=client.get_executor())
    assert study.runs["cloud_share"].tolist() == [1, 1]
