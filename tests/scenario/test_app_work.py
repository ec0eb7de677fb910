"""The work of a task: cycles_per_bit, runtimes by node group, MI and MIPS."""

from pathlib import Path

import numpy as np
import pytest
from builders import has_notice, make_scenario, replay_table

import fogsim
from fogsim.processes.workload.generation import Workload
from fogsim.scenario.loading.resolved import serialize_scenario

FOGS = [{"name": name, "count": 1, "cpus": 8, "cpu_speed": 1e9} for name in ("plain", "GPU-nodes")]


def make_app_scenario(app, **sections):
    return make_scenario(apps={"arrivals": {"poisson": 1}} | app, fogs=FOGS, **sections)


def get_first_block(config):
    workload = Workload(fogsim.load_scenario(config), {"device": range(1)})
    return workload.runtime_groups, next(iter(workload))


@pytest.mark.parametrize(
    ("cycles", "speed"), [("3000 MI", "1500 MIPS"), ("3 GI", "1.5 GIPS"), ("3e6 kI", "1.5e6 KIPS")]
)
def test_instruction_units(cycles, speed):
    config = make_scenario(apps={"arrivals": {"times": [0]}, "cycles": cycles}, fogs={"count": 1, "cpu_speed": speed})
    task = fogsim.run(config).tasks.iloc[0]
    assert (task.cycles, task.finished - task.started) == pytest.approx((3e9, 2))


def test_cycles_per_bit_multiplies_input_and_keeps_other_draws():
    app = {"input": {"uniform": [1e6, 2e6]}, "cpu": 1e9, "slack": 2}
    _, tasks = get_first_block(make_app_scenario(app | {"cycles_per_bit": {"choice": [100, 300]}}))
    assert set(np.round(tasks["cycles"] / tasks["input"], 6)) == {100, 300}
    assert tasks["due"] == pytest.approx(tasks["created"] + tasks["cycles"] / 1e9 + 2)
    assert tasks["input"].tolist() == get_first_block(make_app_scenario(app | {"cycles": 1}))[1]["input"].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("created,input_bit\n0,10\n1,20\n", [30, 60]),
        ("created,input_bit,cycles\n0,10,7\n1,20,\n", [7, 60]),
        ("created,input_bit,cycles_per_bit\n0,10,7\n1,20,\n", [70, 60]),
    ],
)
def test_cycles_per_bit_completes_replayed_rows(working_directory, text, expected):
    assert replay_table(text, {"cycles_per_bit": 3}, units={"created": "s"}).tasks.cycles.tolist() == expected


def test_tasks_run_only_on_named_groups():
    tasks = fogsim.run(make_app_scenario({"runtimes": {"GPU-nodes": "20 ms", "cloud": "5 ms"}}, policy="random")).tasks
    tasks = tasks[tasks.status == "done"]
    runtimes = (tasks.finished - tasks.started).round(9)
    assert set(zip(tasks.node, runtimes, strict=True)) == {("GPU-nodes-0", 0.02), ("cloud", 0.005)}


def test_each_group_has_own_random_stream():
    runtime = {"exponential": 1}
    _, one = get_first_block(make_app_scenario({"runtimes": {"cloud": runtime}}))
    groups, two = get_first_block(make_app_scenario({"runtimes": {"plain": runtime, "cloud": runtime}}))
    assert groups == ["plain", "cloud"]
    assert two["runtimes"][:, 1].tolist() == one["runtimes"][:, 0].tolist() != two["runtimes"][:, 0].tolist()


def test_runtimes_column_covers_all_apps():
    works = [{"runtimes": {"cloud": 1}}, {"runtime": 2}, {"runtimes": {"plain": 3, "cloud": None}}]
    apps = [{"name": f"app{index}", "arrivals": {"times": [2 - index]}} | work for index, work in enumerate(works)]
    groups, tasks = get_first_block(make_scenario(apps=apps, fogs=FOGS))
    assert groups == ["cloud", "plain"]
    assert tasks["runtimes"].tolist() == [[np.inf, 3], [np.inf, np.inf], [1, np.inf]]


def test_runtimes_survive_serialization():
    scenario = fogsim.load_scenario(make_app_scenario({"runtimes": {"GPU-nodes": {"uniform": [1, 2]}, "cloud": 3}}))
    assert fogsim.load_scenario(serialize_scenario(scenario)).apps == scenario.apps


def test_runtimes_complete_replayed_rows(working_directory):
    run = replay_table("created,runtime\n0,1\n5,\n", {"runtimes": {"fog": 2}})
    assert (run.tasks.finished - run.tasks.started).tolist() == pytest.approx([1, 2])
    assert has_notice(run, "1 rows without work draw from the app's runtimes")


@pytest.mark.parametrize("work", [{"runtimes": {"plain": 0.25, "GPU-nodes": 0.1}}, {"cycles_per_bit": 300}])
def test_stored_task_table_replays(working_directory, work):
    app = work | {"input": {"uniform": [1e5, 1e6]}, "deadline": 0.6, "on_deadline": "drop"}
    config = make_app_scenario(app, time_slot=0.1)
    expected = fogsim.run(config).tasks
    expected.to_csv("tasks.csv", index=False)
    tasks = fogsim.run(config | {"apps": app | {"replay": {"file": "tasks.csv"}}}).tasks
    assert set(expected.status) == {"done", "dropped"}
    for key in ("created", "due", "cycles", "completed"):
        np.testing.assert_allclose(tasks[key], expected[key], rtol=1e-12)


def test_stored_task_table_without_runtimes_is_rejected(working_directory):
    config = make_app_scenario({"runtimes": {"plain": 1, "GPU-nodes": 1}})
    fogsim.run(config).tasks.to_csv("tasks.csv", index=False)
    with pytest.raises(fogsim.ScenarioError, match=r"tasks\.csv, row 2: .*give the app its runtimes"):
        fogsim.load_scenario(config | {"apps": {"replay": {"file": "tasks.csv"}}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("runtimes: {fgo: 1 s}", "runtimes.fgo: no group .*did you mean 'fog'"),
        ("runtimes: {cloud: 1 s}", "runtimes.cloud: the scenario has 'cloud: none'"),
        ("runtimes: {device: 1 s}", "runtimes.device: .*have no CPU"),
        ("runtimes: {}", "runtimes: expected a runtime for at least one"),
        ("runtimes: 1 s", "runtimes: expected a runtime for at least one"),
        ("runtimes: {fog: 5}", "runtimes.fog: 5 has no unit"),
        ("runtimes: {fog: 1 s}, cycles: 5", "runtimes: give cycles or runtimes, not both"),
        ("runtimes: {fog: 1 s}, slack: 1 s", "slack: .*give a deadline instead"),
        ("cycles_per_bit: 5", "cycles_per_bit: is multiplied by input, which is 0"),
        ("cycles_per_bit: 5, input: 1 kB, runtime: 1 s", "cycles_per_bit: give runtime or cycles_per_bit"),
        ("cycles: 5 MIPS", "cycles: 'MIPS' measures a frequency"),
        ("cycles: 5, cpu: 5 MI", "cpu: 'MI' measures a number of cycles"),
        ("cycles: 5, on_deadline: drop", "on_deadline: drop requires a deadline"),
    ],
)
def test_invalid_app_is_rejected_with_line(working_directory, keys, message):
    sections = "duration: 9 s\ncloud: none\nfogs: {count: 1, cpu_speed: 1 GHz}\ndevices: {count: 1}\n"
    Path("s.yaml").write_text(f"{sections}apps: {{arrivals: {{poisson: 1/s}}, {keys}}}\n")
    with pytest.raises(fogsim.ScenarioError, match=rf"s\.yaml:5: apps\.{message}"):
        fogsim.load_scenario("s.yaml")
