"""A manifest as a scenario: its digests are checked, and one of 0.1.0 selects the 0.1.0 policies."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from builders import make_scenario

import fogsim

STORED_BY_0_1_0 = Path(__file__).with_name("stored-by-0.1.0")
TASK_TABLE, CHANGED_TABLE = "created,runtime\n0 s,1 s\n", "created,runtime\n0 s,9 s\n"
POLICY_SOURCE = """import fogsim

class Mine(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0]
"""
POLICY_METRICS = ("late", "cloud_share", "forwards_mean", "delay_mean", "normalized_delay", "cell_offloaders_mean")


def store_replay(kind="run", table_name="tasks.csv", **options):
    """Return the manifest of a run or sweep that replays `table_name`."""
    Path(table_name).write_text(TASK_TABLE)
    scenario = make_scenario(apps={"replay": {"file": table_name}})
    if kind == "run":
        return fogsim.run(scenario, **options).save("stored") / "manifest.json"
    fogsim.sweep(scenario, seeds=1, jobs=1, out="stored", **options)
    return Path("stored/study.json")


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("fogsim.report.study_files._write_figures_and_report", lambda *arguments: None)


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_commands_reject_changed_input(cli, without_figures, kind):
    manifest = store_replay(kind)
    Path("child.yaml").write_text(f"extends: {manifest}\nseed: 2\n")
    assert cli("check", "child.yaml").status == 0
    Path("tasks.csv").write_text(CHANGED_TABLE)
    for command in ("run", "check", "sweep", "train"):
        for source in (manifest, "child.yaml"):
            result = cli(command, source)
            assert result.status == 2 and "tasks.csv has changed" in result.err
    assert not Path("results").exists()


def test_python_functions_reject_changed_input(working_directory):
    manifest = store_replay()
    validated = fogsim.load_scenario(manifest)
    Path("tasks.csv").write_text(CHANGED_TABLE)
    for function in (fogsim.run, fogsim.Simulation, fogsim.load_scenario, fogsim.train, fogsim.sweep):
        for source in (manifest, fogsim.load("stored").manifest, validated):
            with pytest.raises(fogsim.ScenarioError, match=r"tasks\.csv has changed"):
                function(source, seed=2)


@pytest.mark.parametrize("table_name", ["tasks.csv", "My Tasks-\U0001f680\u00a0任务.csv"])
def test_suggested_override_accepts_changed_input(cli, table_name):
    manifest = store_replay(table_name=table_name)
    assert cli("check", manifest).status == 0
    Path(table_name).write_text(CHANGED_TABLE)
    with pytest.raises(fogsim.ScenarioError) as error_info:
        fogsim.run(manifest)
    key, _, value = shlex.split(str(error_info.value).partition("--set")[2])[0].partition("=")
    assert fogsim.run(manifest, overrides={key: value}).tasks["completed"][0] == pytest.approx(9, abs=0.1)


def test_replaced_input_is_not_checked(cli):
    manifest = store_replay()
    Path("tasks.csv").write_text(CHANGED_TABLE)
    Path("other.csv").write_text(TASK_TABLE)
    Path("child.yaml").write_text(f"extends: {manifest}\napps: {{replay: {{file: other.csv}}}}\n")
    assert cli("check", "child.yaml").status == 0
    assert cli("check", manifest, "--set", "apps.replay.file=other.csv").status == 0
    assert cli("check", manifest, "--set", "apps={arrivals: {times: [0 s]}, runtime: 1 s}").status == 0
    assert cli("check", manifest, "--set", "duration=9 s").status == 2


@pytest.mark.parametrize("kind", ["run", "sweep"])
@pytest.mark.parametrize("reference", ["rerun_policy.py:Mine", "rerun_policy:Mine"])
def test_changed_policy_source_is_rejected(cli, working_directory, monkeypatch, without_figures, kind, reference):
    monkeypatch.syspath_prepend(working_directory)
    monkeypatch.delitem(sys.modules, "rerun_policy", raising=False)
    Path("rerun_policy.py").write_text(POLICY_SOURCE)
    manifest = store_replay(kind, policy=reference)
    assert cli("check", manifest).status == 0
    Path("rerun_policy.py").write_text(POLICY_SOURCE.replace("fogs[0]", "cloud"))
    result = cli("run", manifest)
    assert result.status == 2 and "rerun_policy.py has changed" in result.err
    assert [cli("check", manifest, "--policy", policy).status for policy in (reference, "nearest")] == [0, 0]


@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_changed_imported_module_is_rejected(cli, without_figures, kind):
    for name in ("used", "unused"):
        Path(f"{name}_settings.py").write_text("LIMIT = 1\n")
        Path(f"{name}_policy.py").write_text(f"from {name}_settings import LIMIT\n{POLICY_SOURCE}")
    fogsim.run(make_scenario(), policy="unused_policy.py:Mine")
    manifest = store_replay(kind, policy="used_policy.py:Mine")
    Path("unused_settings.py").write_text("LIMIT = 2\n")
    assert cli("check", manifest).status == 0
    Path("used_settings.py").write_text("LIMIT = 2\n")
    assert f"{os.sep}used_settings.py has changed" in cli("check", manifest).err
    assert cli("check", manifest, "--policy", "used_policy.py:Mine").status == 0


def test_changed_trained_policy_is_rejected(cli):
    fogsim.train(make_scenario(), policy="hfco", episodes=1).save("policy.npz")
    manifest = store_replay(policy={"name": "hfco", "file": "policy.npz"})
    fogsim.train(make_scenario(), policy="hfco", episodes=2).save("policy.npz", overwrite=True)
    assert "policy.npz has changed" in cli("run", manifest).err


def test_changed_built_in_policy_is_accepted(cli):
    manifest = store_replay()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"policy_source": {"nearest": "0" * 64}}))
    assert cli("check", manifest).status == 0


def select_policy_metrics(metrics):
    return {key: metrics[key] for key in POLICY_METRICS if key in metrics}


@pytest.mark.parametrize("name", ["hfco", "col"])
def test_run_of_0_1_0_is_reproduced(working_directory, name):
    stored = fogsim.load(STORED_BY_0_1_0 / name)
    expected = pytest.approx(select_policy_metrics(stored.metrics), rel=1e-9)
    manifest = STORED_BY_0_1_0 / name / "manifest.json"
    rerun_manifest = fogsim.run(manifest).save("rerun") / "manifest.json"
    for source in (manifest, {"extends": str(manifest)}, stored.manifest, stored.scenario, rerun_manifest):
        assert select_policy_metrics(fogsim.run(source).metrics) == expected
    # The same scenario without the migration uses the current defaults, and has different results.
    assert select_policy_metrics(fogsim.run(stored.manifest["scenario"]).metrics) != expected


def test_sweep_of_0_1_0_migrates_fog_and_cell_policies():
    run = fogsim.run(STORED_BY_0_1_0 / "sweep" / "study.json")
    stored_metrics = fogsim.load(STORED_BY_0_1_0 / "sweep").runs.iloc[0]
    assert select_policy_metrics(run.metrics) == pytest.approx(select_policy_metrics(stored_metrics), rel=1e-9)
    assert [cell["policy"]["weights"] for cell in run.cells] == ["per-action", "per-action"]


def test_policy_override_of_0_1_0_manifest_has_current_defaults():
    replaced = fogsim.load_scenario(STORED_BY_0_1_0 / "hfco" / "manifest.json", policy="hfco")
    assert replaced.policy.written["admission"] == fogsim.load_scenario("hfco").policy.written["admission"] != "any"
