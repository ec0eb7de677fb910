import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sweeps import LOGGING_POLICY_SOURCE, TINY_SCENARIO, pop_started_pids

import fogsim
from fogsim.experiment.sweep import case as sweep_case
from fogsim.experiment.sweep.plan import plan_sweep
from fogsim.results.study_store import open_study_writer
from fogsim.scenario.loading.shipped import list_shipped_scenarios

SWEEP_COMMAND = ("sweep", "tiny.yaml", "--policy", "mine.py:Mine", "--jobs", 1, "--out", "study")
FORMAT_1_STUDY = Path(__file__).with_name("sweep-format-1")


def test_row_equals_single_run():
    vary = {"fogs.count": np.array([1, 3]), "policy": ["random", {"name": "fran", "threshold": "1 s", "label": "F"}]}
    study = fogsim.sweep(TINY_SCENARIO, vary=vary, seeds=2, seed=7, jobs=1)
    rows = study.runs.set_index(["fogs.count", "policy", "seed"])
    assert rows.index.tolist() == [(n, policy, seed) for n in (1, 3) for policy in ("random", "F") for seed in (7, 8)]
    expected = fogsim.run(TINY_SCENARIO, policy=vary["policy"][1], seed=8, overrides={"fogs.count": 3}).metrics
    assert rows.loc[3, "F", 8].drop("unstable").to_dict() == pytest.approx(expected, rel=0, abs=0, nan_ok=True)


def test_command_merges_sweep_block_and_lockstep_keys(project, cli):
    block = "{seeds: 9, vary: {fogs.count: 1..2, max_forwards: [0, 1], cloud.startup: [9 s]}}"
    Path("a.yaml").write_text(f"extends: tiny.yaml\nsweep: {block}")
    vary = ("--vary", "devices.count=2,4", "--vary", "cloud.startup=500ms..1s:500ms", "--set", "max_forwards=1")
    result = cli("sweep", "a.yaml", *vary, "--together", "fogs.count,devices.count", "--seeds", 1, "--jobs", 1)
    assert result.status == 0 and "500 ms" in result.out and "One seed gives no interval" in result.out
    (directory,) = Path("results").iterdir()
    rows = pd.read_csv(directory / "runs.csv").iloc[:, :4].to_numpy().tolist()
    assert rows == [[1, 0.5, 2, 1], [1, 1, 2, 1], [2, 0.5, 4, 1], [2, 1, 4, 1]]
    assert pd.read_csv(directory / "summary.csv")["delay_mean_low"].isna().all()


@pytest.mark.parametrize(
    ("key", "raw_values", "values", "unit"),
    [
        ("cloud.startup", [0.5, 2], [0.5, 2], "s"),
        ("apps.arrivals.poisson", ["30/min", "1/s"], [0.5, 1], "/s"),
        ("fogs.memory", ["1 kB", "2 kB"], [8000, 16000], "bit"),
        ("fogs.min_share", ["50%", 1], [0.5, 1], "share"),
        ("fogs.count", range(1, 3), [1, 2], ""),
        ("topology", ["ring", nx.path_graph(2)], ["ring", "graph of 2 nodes and 1 edges"], ""),
        ("apps.runtime", [1, {"exponential": "1 s"}], ["1", "{exponential: 1 s}"], ""),
    ],
)
def test_values_convert_to_si_numbers_or_text(key, raw_values, values, unit):
    (described,) = plan_sweep(TINY_SCENARIO, vary={key: raw_values}).manifest["keys"]
    assert (described["values"], described["unit"]) == (values, unit)


def test_power_ratio_is_labelled_in_decibels():
    assert plan_sweep("col", vary={"cells.snr": [1, 100]}).manifest["keys"][0]["texts"] == ["0 dB", "20 dB"]


def test_equal_file_names_are_labelled_by_path(project):
    Path("old").mkdir()
    shutil.copy("mine.py", "old")
    (key,) = plan_sweep(TINY_SCENARIO, vary={"policy": ["mine.py:Mine", "old/mine.py:Mine"]}).manifest["keys"]
    assert [Path(text).parent.name for text in key["texts"]] == [project.name, "old"]


def test_cell_sweep():
    overrides = {"cells.users": 2, "cells.episodes": 2, "cells.slots": 5, "cells.evaluation_slots": 5}
    vary = {"cells.snr": "-5..5 dB:10", "policy": ["all-local", "optimal"], "seed": [3, 9]}
    study = fogsim.sweep("col", vary=vary, overrides=overrides, jobs=1)
    assert study.runs["cells.snr"].unique().tolist() == [-5, 5] and study.seeds == [3, 9]
    assert study.runs.query("policy == 'all-local'")["normalized_delay"].tolist() == pytest.approx([1] * 4)
    assert len(study.curves) == 2 * 8 and (study.compare(metrics=["normalized_delay"])["difference"] < 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--vary", "fogs.count=1,2,0"), "(with fogs.count=0)"),
        (("--vary", "warmup=1s,5s", "--vary", "duration=9s,3s"), "(with warmup=5s, duration=3s)"),
        (("--vary", "cloud.startup=1 s,1000 ms"), "is a duplicate"),
        (("--vary", "cloud.startup=1,5 s"), "decimal comma"),
        (("--vary", "fogs.count"), "expected KEY=A,B,C"),
        (("--vary", "fogs.count=1", "--vary", "fogs.count=2"), "varied twice"),
        (("--vary", "fogs.count=1", "--set", "fogs.count=2"), "both set and varied"),
        (("--vary", "fogs.count=1..9999", "--vary", "devices.count=1..9999"), "99,980,001 combinations"),
        (("--seeds", 10**9), "1,000,000,000 runs"),
        (("--seeds", 0), "must be above zero"),
        (("--against", "hfco"), "not among the policies"),
    ],
)
def test_invalid_sweep_fails_before_first_run(project, cli, arguments, message):
    result = cli(*SWEEP_COMMAND, *arguments)
    assert (result.status, pop_started_pids(), Path("study").exists()) == (2, [], False) and message in result.err


def test_oversized_range_is_rejected():
    with pytest.raises(fogsim.ScenarioError, match="1,000,000,000,000 values"):
        fogsim.sweep(TINY_SCENARIO, vary={"fogs.count": range(10**12)})


def test_only_missing_runs_execute(project, cli):
    for arguments, new_run_count in [(("1", 2), 2), (("1", 2), 0), (("1", 3), 1), (("1,2", 3), 3), (("2", 1), 0)]:
        assert cli(*SWEEP_COMMAND, "--vary", f"fogs.count={arguments[0]}", "--seeds", arguments[1]).status == 0
        assert len(pop_started_pids()) == new_run_count
    assert fogsim.load("study").runs[["fogs.count", "seed"]].to_numpy().tolist() == [[2, 1]]


def test_comments_labels_and_moved_directory_keep_cache(project, cli, monkeypatch, tmp_path_factory):
    cli(*SWEEP_COMMAND)
    assert len(pop_started_pids()) == 1
    monkeypatch.chdir(shutil.copytree(project, tmp_path_factory.mktemp("moved") / "project"))
    Path("tiny.yaml").write_text("# Reworded.\n" + Path("tiny.yaml").read_text().replace("1 GHz", "1000 MHz"))
    assert cli(*SWEEP_COMMAND, "--policy", "{name: 'mine.py:Mine', label: New}").status == 0
    assert pop_started_pids() == []


@pytest.mark.parametrize("change", ["scenario", "input", "policy", "import", "version"])
def test_changed_input_invalidates_cache(project, cli, monkeypatch, request, change):
    nx.write_graphml(nx.path_graph(2), "net.graphml")
    Path("mine.py").write_text(
        LOGGING_POLICY_SOURCE.replace("return decision.fogs[0]", "import rule; return rule.pick(decision)")
    )
    Path("rule.py").write_text("def pick(decision): return decision.fogs[0]")
    command = (*SWEEP_COMMAND, "--set", "topology.file=net.graphml")
    cli(*command)
    assert len(pop_started_pids()) == 1 and fogsim.load("study").runs["cloud_share"].tolist() == [0]
    if change == "version":
        monkeypatch.setattr(fogsim, "__version__", "99")
        sweep_case.get_build_fingerprint.cache_clear()
        request.addfinalizer(sweep_case.get_build_fingerprint.cache_clear)
    else:
        file, old, new = {
            "scenario": ("tiny.yaml", "1 kB", "2 kB"),
            "input": ("net.graphml", 'source="0" target="1"', 'source="1" target="0"'),
            "policy": ("mine.py", "rule.pick(decision)", "decision.cloud"),
            "import": ("rule.py", "fogs[0]", "cloud"),
        }[change]
        Path(file).write_text(Path(file).read_text().replace(old, new))
    assert "excluded from this study" in cli(*command).err and len(pop_started_pids()) == 1
    assert pd.read_csv("study/runs.csv")["cloud_share"].tolist() == [change in ("policy", "import")]


@pytest.mark.parametrize(
    ("file", "is_covered"),
    [("files.py", True), ("kernel/heap.py", True), ("processes/workload/generation.py", True), ("cli/app.py", False)],
)
def test_build_fingerprint_covers_source(tmp_path, monkeypatch, file, is_covered):
    monkeypatch.setattr(fogsim, "__file__", str(tmp_path / "__init__.py"))
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    fingerprints = set()
    for source in ("LIMIT = 1", "LIMIT = 2"):
        (tmp_path / file).write_text(source)
        fingerprints.add(sweep_case.get_build_fingerprint.__wrapped__())
    assert len(fingerprints) == (2 if is_covered else 1)


def define_notebook_policy(limit, padding=""):
    source = f"""{padding}
import fogsim
LIMIT = {limit}
def is_busy(fog): return fog.queued >= LIMIT
class Mine(fogsim.Policy):
    def __init__(self, weight=1.0): self.weights = {{"a", "b", weight}}
    def at_device(self, decision): return decision.cloud if is_busy(decision.fogs[0]) else decision.fogs[0]
"""
    namespace = {"__name__": "__main__"}
    exec(compile(source, f"<cell {len(padding)}>", "exec"), namespace)
    return namespace["Mine"]


def test_notebook_policy_fingerprint_covers_code_and_state():
    def compute_fingerprint(policy):
        return plan_sweep(TINY_SCENARIO, overrides={"policy": policy}).cases[0].fingerprint

    first, redefined, edited = (define_notebook_policy(*arguments) for arguments in [(1,), (1, "\n\n"), (2,)])
    assert compute_fingerprint(first) == compute_fingerprint(redefined) != compute_fingerprint(edited)
    assert compute_fingerprint(first(1)) == compute_fingerprint(redefined(1)) != compute_fingerprint(first(2))


def test_failed_run_is_reported_and_retried(project, cli):
    command = (*SWEEP_COMMAND, "--vary", "policy.mode=raises,normal", "--seeds", 2)
    result = cli(*command)
    assert result.status == 1 and "policy.mode=raises, seed=2 failed" in result.err and "injected error" in result.err
    assert pd.read_csv("study/runs.csv")["policy.mode"].tolist() == ["normal"] * 2
    assert "mine.py" in pd.read_csv("study/failures.csv")["traceback"][0] and len(pop_started_pids()) == 4
    assert cli(*command).status == 1 and len(pop_started_pids()) == 2
    assert cli(*SWEEP_COMMAND).status == 0 and not Path("study/failures.csv").exists()


def test_truncated_journal_line_reruns_one_run(project, cli):
    cli(*SWEEP_COMMAND, "--seeds", 3)
    expected, journal = Path("study/runs.csv").read_bytes(), Path("study/journal.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    assert fogsim.load("study").missing == 1 and len(pop_started_pids()) == 3
    cli(*SWEEP_COMMAND, "--seeds", 3)
    assert (
        len(pop_started_pids()) == 1
        and Path("study/runs.csv").read_bytes() == expected
        and not fogsim.load("study").missing
    )


def test_concurrent_sweep_waits_for_lock(project, caplog):
    second = threading.Thread(target=fogsim.sweep, args=(TINY_SCENARIO,), kwargs={"out": "study", "jobs": 1})
    with open_study_writer(Path("study"), print):
        second.start()
        while second.is_alive() and "waiting for another sweep" not in caplog.text:
            second.join(0.01)
        assert second.is_alive() and not Path("study/study.json").exists()
    second.join()
    assert len(fogsim.load("study").runs) == 1


def test_unrelated_output_directory_is_unchanged(project, cli):
    fogsim.run(TINY_SCENARIO).save("run")
    for directory, message in [("run", "holds a stored run"), (".", "holds mine.py"), ("mine.py", "not a writable")]:
        before = sorted(Path().rglob("*"))
        assert message in cli(*SWEEP_COMMAND, "--out", directory).err and sorted(Path().rglob("*")) == before


def test_traces_have_safe_names_and_can_be_added_later(project):
    vary = {"policy": [{"name": "random", "label": "../../a/b"}, "nearest"]}
    with pytest.raises(fogsim.ResultsError, match="not kept"):
        fogsim.sweep(TINY_SCENARIO, vary=vary, out="study", jobs=1).trace({"policy": "nearest"})
    with ThreadPoolExecutor(2) as threads:
        fogsim.sweep(TINY_SCENARIO, vary=vary, out="study", executor=threads, keep_traces=True)
    stored_run = fogsim.load("study").trace({"policy": "../../a/b"})
    pd.testing.assert_frame_equal(stored_run.tasks, fogsim.run(TINY_SCENARIO, policy="random").tasks)
    assert sorted(path.name[:-13] for path in Path("study/traces").iterdir()) == ["a-b", "nearest"]


def test_format_1_study_loads(working_directory):
    study = fogsim.load(FORMAT_1_STUDY)
    assert study.keys == ["fogs.count", "policy"] and len(study.runs) == 8 and study.against == "nearest"
    assert study.summary().query("policy == 'cloud-only'")["cloud_share"].tolist() == [1, 1]
    manifest = Path(shutil.copytree(FORMAT_1_STUDY, "copy")) / "study.json"
    for text, message in [
        (json.dumps(study.manifest | {"format_version": 99}), "upgrade fogsim"),
        (json.dumps(study.manifest | {"keys": [{}]}), "damaged"),
        ('{"keys": [', "is damaged"),
    ]:
        manifest.write_text(text)
        with pytest.raises(fogsim.ResultsError, match=message):
            fogsim.load("copy")


@pytest.mark.parametrize("name", [name for name in list_shipped_scenarios() if name.startswith(("hfco-", "col-"))])
def test_shipped_sweep_combinations_are_valid_and_distinct(name):
    plan = plan_sweep(name)
    assert len({case.fingerprint for case in plan.cases}) == len(plan.cases) > 1
