"""The report, the exports and the commands under each compute and offloading model."""

import json
from pathlib import Path

import pandas as pd
import pytest
from model_scenarios import MODEL_OVERRIDES, NETWORK, EarliestCompletionPolicy
from small import make_linear_placement, make_small_scenario

import fogsim
from fogsim.report.export import export_trace
from fogsim.report.run_page import build_run_page


class TwoFogSplitPolicy(fogsim.Policy):
    def at_device(self, decision):
        return fogsim.Split({decision.fogs[0]: 0.25, decision.fogs[1]: 0.75})


def run_model(model):
    overrides = MODEL_OVERRIDES[model]
    return fogsim.Simulation(NETWORK, policy=EarliestCompletionPolicy, overrides=overrides, record_decisions=True).run()


def get_charts(run):
    """Return the traces of each chart by name, and the items by name."""
    items = {item.name: item for section in build_run_page(run, None, None).sections.values() for item in section}
    charts = {name: item for name, item in items.items() if item.kind == "chart"}
    return {name: {trace.get("name"): trace for trace in chart.traces} for name, chart in charts.items()}, charts


def export_executions(run):
    export_trace(run, "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    return [event for event in events if event.get("cat") == "execution" and event["args"]["part"] == "execution"]


def list_bars(trace):
    return [(start, start + duration) for start, duration in zip(trace["base"], trace["x"], strict=True)]


def test_preempted_task_has_a_bar_and_a_slice_per_segment(working_directory):
    apps = [
        {"name": "long", "arrivals": {"times": [0]}, "runtime": 4},
        {"name": "short", "arrivals": {"times": [1]}, "runtime": 1},
    ]
    run = fogsim.run(make_small_scenario([]) | {"apps": apps}, overrides=MODEL_OVERRIDES["preemption"])
    timeline = get_charts(run)[0]["timeline"]
    assert list_bars(timeline["Execution"]) == [(0, 1), (2, 5), (1, 2)] and list_bars(timeline["Suspended"]) == [(1, 2)]
    slices = [(event["name"], event["ts"], event["dur"]) for event in export_executions(run)]
    assert slices == [("task 0", 0, 1e6), ("task 1", 1e6, 1e6), ("task 0", 2e6, 3e6)]


def test_slices_on_shared_cpu_overlap_in_separate_lanes(working_directory):
    run = fogsim.run(make_small_scenario([0, 0.5], fogs={"sharing": "fair"}))
    assert max(get_charts(run)[1]["running"].traces[0]["z"][0]) == 2
    first, second = export_executions(run)
    assert [(event["ts"], event["dur"]) for event in (first, second)] == [(0, 1.5e6), (0.5e6, 1.5e6)]
    assert first["pid"] == second["pid"] and first["tid"] != second["tid"]


def test_each_part_is_drawn_at_its_node(working_directory):
    document = make_small_scenario([0], **make_linear_placement(2), app={"runtime": 4, "divisible": True})
    run = fogsim.run(document, policy=TwoFogSplitPolicy, overrides={"devices.nearby": 2})
    traces, charts = get_charts(run)
    executions, axis = traces["timeline"]["Execution"], charts["timeline"].layout["yaxis"]
    lanes = dict(zip(list_bars(executions), executions["y"], strict=True))
    assert axis["ticktext"] == ["fog-0 ", "fog-1 "] and [lanes[0, 1], lanes[0, 3]] == axis["tickvals"]
    slices = [(event["args"]["subtask"], event["dur"]) for event in export_executions(run)]
    assert slices == [("part-0", 1e6), ("part-1", 3e6)]


def test_map_shows_peer_flows_and_omits_absent_cloud():
    run = run_model("peers")
    traces, charts = get_charts(run)
    counts = run.tasks.query("tier == 'peer'").groupby(["device", "node"], observed=True).size()
    expected = {f"{device} &gt; {peer}: {count} tasks" for (device, peer), count in counts.items()}
    assert set(traces["topology"]["to a peer"]["hovertext"]) == expected != set()
    assert "cloud" not in charts["topology"].note + str(traces["topology"]["fog"]["hovertext"])


def test_map_marks_parent_fogs():
    assert get_charts(run_model("tiers"))[0]["topology"]["fog"]["marker"]["symbol"] == ["circle"] * 4 + ["square"] * 2


def test_commands_with_models_combined(cli):
    run = run_model("combined")
    run.save("run")
    split_task = run.subtasks["task"].iloc[0]
    for options in (("--task", split_task), ("--slowest", 3), ("--by", "cause"), ("--node", "fog-0", "--from", "1s")):
        result = cli("trace", "run", *map(str, options))
        assert result.status == 0 and result.out
    for name in ("events.csv", "events.parquet"):
        assert cli("trace", "run", "--export", name).status == 0
    for events in (pd.read_csv("events.csv"), pd.read_parquet("events.parquet")):
        assert (events["event"] == "split").sum() == run.subtasks["task"].nunique()
        assert (events["event"] == "depleted").sum() == 6 * run.metrics["battery_depleted_share"] > 0
    assert cli("report", "run").status == 0 and "Empty batteries" in Path("run/report.html").read_text("utf-8")
    # A slice ends with the work. The rest of its last time slot is a separate span.
    completed = run.executions.merge(run.tasks[["task", "retries", "status"]]).query(
        "retries == 0 and status == 'done'"
    )
    durations = [event["dur"] for event in export_executions(run) if event["args"]["task"] in set(completed["task"])]
    assert sorted(durations) == pytest.approx(sorted(1e6 * (completed["work_end"] - completed["start"])), abs=1)


def test_sweep_reports_requested_metric_without_value(cli):
    document = make_small_scenario([0], devices={"battery": 1000, "power": {"idle": 1}})
    fogsim.run(document).save("run")
    result = cli("sweep", "run/manifest.json", "--seeds", 1, "--jobs", 1, "--metrics", "battery_lifetime_min")
    assert result.status == 0 and "no run has a value for battery_lifetime_min" in result.err


def test_check_does_not_call_queue_with_deadline_drops_unstable(cli):
    result = cli("check", "slotted", "--set", "devices.count=150")
    assert "dropped at their deadlines" in result.err and "unstable" not in result.err


@pytest.mark.parametrize("slot_count", [1, 10])
def test_throughput_steps_follow_time_slots(slot_count):
    app = {"arrivals": {"bernoulli": 1}, "runtime": 0.1}
    run = fogsim.run(make_small_scenario([], app=app, time_slot=0.1, duration=slot_count / 10))
    traces = get_charts(run)[0]["throughput"]
    assert traces["created"]["y"] == pytest.approx([10] * slot_count)
    assert traces["completed"]["y"] == pytest.approx([0] + [10] * (slot_count - 1))
