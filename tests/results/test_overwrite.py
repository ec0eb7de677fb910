"""The overwrite rule, in every command and function that writes."""

import errno
import json
import os
from pathlib import Path

import pytest
from builders import make_scenario

import fogsim
from fogsim.files import open_output, write_files

TASK_TABLE = "created,runtime\n0 s,1 s\n2 s,1 s\n"
RUN = ("run", "replay.json", "--out", "stored")
TRAIN = ("train", "replay.json", "--policy", "hfco", "--episodes", 1)
SWEEP = ("sweep", "replay.json", "--seeds", 1, "--jobs", 1, "--metrics", "delay_mean", "--out", "study")
POLICY_SOURCE = """import fogsim

class Mine(fogsim.Policy):
    def at_device(self, decision):
        return decision.fogs[0]
"""


class StatefulPolicy(fogsim.Policy):
    """Its state is no constructor parameter, so a manifest does not show it."""

    uses_cloud = False

    def at_device(self, decision):
        return decision.cloud if self.uses_cloud else decision.fogs[0]


@pytest.fixture(autouse=True)
def replay_scenario(working_directory):
    Path("tasks.csv").write_text(TASK_TABLE)
    base = {"duration": "5 s", "fogs": {"count": 1, "cpu_speed": "1 GHz"}, "devices": {"count": 1}}
    Path("base.json").write_text(json.dumps(base))
    Path("replay.json").write_text(json.dumps({"extends": "base.json", "apps": {"replay": {"file": "tasks.csv"}}}))


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".pyc"}


@pytest.fixture
def assert_refused(cli, monkeypatch):
    """Asserts that a command exits with 2 before any simulation, and changes no file."""

    def check(message, *arguments):
        before = read_tree()
        with monkeypatch.context() as patch:
            patch.setattr(fogsim.Simulation, "run", lambda self: pytest.fail("the simulation started"))
            result = cli(*arguments)
        assert result.status == 2 and message in result.err, result.err
        assert read_tree() == before

    return check


def raise_disk_full(*arguments, **options):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("change", [("--seed", 2), ("--set", "fogs.count=2"), ("--policy", "cloud-only")])
def test_different_run_needs_overwrite(cli, assert_refused, change):
    assert [cli(*RUN).status for _ in range(2)] == [0, 0]
    previous = fogsim.load("stored").scenario
    assert_refused("--overwrite", *RUN, *change)
    assert cli(*RUN, *change, "--overwrite").status == 0
    assert fogsim.load("stored").scenario != previous


def test_same_run_adds_tables_and_never_drops_them(cli, assert_refused):
    assert cli(*RUN, "--no-trace").status == cli(*RUN).status == 0
    assert_refused("the tasks of this run", *RUN, "--no-trace")
    assert cli(*RUN, "--record-decisions").status == 0
    assert_refused("the decisions of this run", *RUN)
    with pytest.raises(fogsim.ResultsError, match="decisions and tasks"):
        fogsim.run("replay.json", trace=False).save("stored")
    assert len(fogsim.load("stored").decisions)
    assert cli(*RUN, "--no-trace", "--overwrite").status == 0
    assert not Path("stored/tasks.parquet").exists()
    # The name of a table that was replaced is free for the user's own file.
    Path("stored/decisions.parquet").write_text("mine")
    assert_refused("decisions.parquet", *RUN, "--overwrite")


@pytest.mark.parametrize(
    ("name", "addition"), [("mine.py", "# Edited.\n"), ("my_settings.py", "# Edited.\n"), ("tasks.csv", "9 s,1 s\n")]
)
def test_run_with_changed_file_is_different(cli, assert_refused, name, addition):
    Path("my_settings.py").write_text("")
    Path("mine.py").write_text(f"import my_settings\n{POLICY_SOURCE}")
    assert cli(*RUN, "--policy", "mine.py:Mine").status == 0
    Path(name).write_text(Path(name).read_text() + addition)
    assert_refused("a different run", *RUN, "--policy", "mine.py:Mine")


@pytest.mark.parametrize("trace", [True, False])
def test_policy_object_with_other_state_is_different(trace):
    policy = StatefulPolicy()
    for _ in range(2):
        fogsim.run("replay.json", policy=policy, trace=trace).save("stored")
    policy.uses_cloud = True
    with pytest.raises(fogsim.ResultsError, match="different results"):
        fogsim.run("replay.json", policy=policy, trace=trace).save("stored")
    assert fogsim.load("stored").metrics["cloud_share"] == 0


def test_run_with_edited_table_is_different():
    run = fogsim.run("replay.json")
    fogsim.load(run.save("stored")).save("stored")
    run.tasks.loc[0, "cpu"] = 7
    with pytest.raises(fogsim.ResultsError, match="different results"):
        run.save("stored")


def test_replaced_run_loses_its_report(cli):
    assert cli(*RUN).status == cli("report", "stored").status == cli("report", "stored", "--to", "1s").status == 0
    assert cli(*RUN, "--seed", 2, "--overwrite").status == 0
    assert not Path("stored/report.html").exists()


@pytest.mark.parametrize("table", ["stored/tasks.parquet", "alias/tasks.parquet", "linked.parquet"])
@pytest.mark.parametrize("output_directory", ["stored", "alias", "missing/../stored"])
def test_run_never_overwrites_own_input(assert_refused, table, output_directory):
    fogsim.run("replay.json").save("stored")
    Path("alias").symlink_to("stored")
    Path("linked.parquet").symlink_to("stored/tasks.parquet")
    command = ("run", "replay.json", "--set", f"apps.replay.file={table}", "--out", output_directory)
    assert_refused("is an input", *command, "--overwrite")
    assert_refused("is an input", *command)


def test_rerun_never_overwrites_own_manifest(cli, assert_refused):
    command = ("run", "stored/manifest.json", "--out", "stored")
    cli(*RUN)
    before = read_tree()
    assert cli(*command).status == cli(*command, "--overwrite").status == 0
    assert read_tree() == before
    assert_refused("manifest.json is an input", *command, "--seed", 2, "--overwrite")


@pytest.mark.parametrize(
    "export",
    [("a.csv",), ("a.parquet",), ("a.json",), ("a.graphml",), ("a.csv", "--by", "app"), ("a.CSV", "--task", 0)],
)
def test_export_replaces_only_identical_file(cli, assert_refused, export):
    cli(*RUN)
    command, path = ("trace", "stored", "--export", *export), Path(export[0])
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    expected = path.read_bytes()
    for content in (b"", b"mine", expected[:-1], expected + b"\n", expected[:-1] + b"x"):
        path.write_bytes(content)
        assert_refused("--overwrite", *command)
    assert cli(*command, "--overwrite").status == 0
    assert path.read_bytes() == expected


@pytest.mark.parametrize("name", ["tasks.csv", "replay.json", "base.json", "link.graphml", "missing/../tasks.csv"])
def test_export_never_overwrites_input(cli, assert_refused, name):
    Path("link.graphml").symlink_to("tasks.csv")
    cli(*RUN)
    assert_refused("is an input", "trace", "stored", "--export", name)
    assert_refused("is an input", "trace", "stored", "--export", name, "--overwrite")


def test_export_of_sweep_trace_never_overwrites_scenario_file(cli, assert_refused):
    cli(*SWEEP, "--keep-traces")
    (trace_directory,) = Path("study/traces").glob("*/seed-1")
    assert_refused("is an input", "trace", trace_directory, "--export", "base.json", "--overwrite")


def test_export_never_overwrites_stored_results(cli, assert_refused):
    cli(*RUN), cli(*SWEEP)
    Path("link.graphml").symlink_to("stored/tasks.parquet")
    for name in ("stored/tasks.parquet", "stored/metrics.json", "link.graphml", "study/study.json"):
        assert_refused("part of a stored run or sweep", "trace", "stored", "--export", name, "--overwrite")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("output.csv", fogsim.export_trace),
        ("output.graphml", fogsim.Run.export_topology),
        ("report.html", fogsim.write_report),
    ],
)
def test_python_exports_follow_overwrite_rule(name, write):
    run = fogsim.run("replay.json")
    Path(name).write_text("mine")
    with pytest.raises(fogsim.ResultsError, match="overwrite=True"):
        write(run, name)
    assert Path(name).read_text() == "mine"
    write(run, name, overwrite=True)
    write(run, name)
    assert "fog-0" in Path(name).read_text("utf-8")
    with pytest.raises(fogsim.ResultsError, match="is an input"):
        write(run, "tasks.csv", overwrite=True)


def test_report_of_another_run_is_kept():
    run = fogsim.run("replay.json")
    report = fogsim.write_report(run, run.save("stored") / "report.html")
    fogsim.write_report(run, report, end=1)
    with pytest.raises(fogsim.ResultsError, match="overwrite=True"):
        fogsim.write_report(fogsim.run("replay.json", seed=2), report)


def test_training_follows_overwrite_rule(cli, assert_refused):
    assert [cli(*TRAIN, "--out", "policy.npz").status for _ in range(2)] == [0, 0]
    assert_refused("a different training", *TRAIN, "--seed", 2, "--out", "policy.npz")
    assert cli(*TRAIN, "--seed", 2, "--out", "policy.npz", "--overwrite").status == 0
    Path("notes.txt").write_text("mine")
    assert_refused("--overwrite", *TRAIN, "--out", "notes.txt")
    for name in ("policy.npz", "tasks.csv", "base.json"):
        further = ("train", "replay.json", "--policy", "{name: hfco, file: policy.npz}")
        assert_refused("is an input", *further, "--out", name, "--overwrite")


def test_trained_save_follows_overwrite_rule():
    first, second = (fogsim.train("replay.json", policy="hfco", episodes=count) for count in (1, 2))
    expected = first.save("policy.npz").read_bytes()
    with pytest.raises(fogsim.ResultsError, match="overwrite=True"):
        second.save("policy.npz")
    assert first.save("policy.npz").read_bytes() == expected != second.save("policy.npz", overwrite=True).read_bytes()


def test_new_writes_all_files_or_none(cli, assert_refused):
    assert [cli("new", "mine").status for _ in range(2)] == [0, 0]
    Path("mine.schema.json").unlink()
    Path("mine.yaml").write_text(Path("mine.yaml").read_text() + "# Edited.\n")
    assert_refused("mine.yaml", "new", "mine")
    assert cli("new", "mine", "--overwrite").status == 0
    assert "# Edited." not in Path("mine.yaml").read_text()


def test_sweep_refuses_users_file_under_each_output_name(cli, assert_refused):
    Path("study").mkdir()
    command = (*SWEEP, "--vary", "policy=nearest,cloud-only", "--seeds", 2)
    assert cli(*command).status == cli(*command).status == 0
    manifest = json.loads(Path("study/study.json").read_text())
    assert "comparisons.csv" in manifest["outputs"]
    for name in sorted({*manifest["outputs"], "failures.csv"} - {"report.html"}):
        outputs = [output for output in manifest["outputs"] if output != name]
        Path("study/study.json").write_text(json.dumps(manifest | {"outputs": outputs}))
        Path("study", name).write_text("mine")
        assert_refused(Path(name).name, *command, "--seeds", 3)
        Path("study", name).unlink()


def test_sweep_overwrites_only_output_names(cli, assert_refused):
    cli(*SWEEP)
    for name in ("comparisons.md", "figures/mine.png"):
        Path("study", name).write_text("mine")
    command = (*SWEEP, "--vary", "policy=nearest,cloud-only", "--seeds", 2)
    assert_refused("comparisons.md", *command)
    assert cli(*command, "--overwrite").status == 0
    assert "cloud-only" in Path("study/comparisons.md").read_text("utf-8")
    assert Path("study/figures/mine.png").read_text() == "mine"


def test_sweep_never_overwrites_own_input_or_a_run(cli, assert_refused):
    cli(*RUN), cli(*SWEEP)
    assert_refused("study.json is an input", "sweep", "study/study.json", "--out", "study", "--overwrite")
    Path("study/runs.csv").write_text(TASK_TABLE)
    assert_refused("runs.csv is an input", *SWEEP, "--set", "apps.replay.file=study/runs.csv", "--overwrite")
    assert_refused("holds a stored run", *SWEEP, "--out", "stored", "--overwrite")
    assert_refused("holds a sweep", *RUN, "--out", "study", "--overwrite")


def test_failed_sweep_output_keeps_previous_outputs(cli, monkeypatch):
    cli(*SWEEP)
    outputs = {path: content for path, content in read_tree().items() if path.stem not in ("study", "journal")}
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", raise_disk_full)
    assert "No space left" in cli(*SWEEP, "--seeds", 2).err
    assert outputs.items() <= read_tree().items()


def test_failed_run_save_keeps_previous_run_and_report(cli, monkeypatch):
    cli(*RUN), cli("report", "stored")
    before = read_tree()
    monkeypatch.setattr("pandas.DataFrame.to_parquet", raise_disk_full)
    result = cli(*RUN, "--seed", 2, "--overwrite")
    assert result.status == 2 and "No space left" in result.err and read_tree() == before


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_failed_write_keeps_previous_file(failure):
    before = read_tree()
    expected_error = pytest.raises((KeyboardInterrupt, fogsim.ResultsError))
    with expected_error, open_output(Path("tasks.csv"), overwrite=True) as stream:
        stream.write(b"partial")
        raise failure
    assert read_tree() == before


def test_invalid_output_path_is_refused(assert_refused):
    Path("loop").symlink_to("loop")
    for path in ("x" * 300, "loop", "tasks.csv/output"):
        assert_refused("cannot write", *RUN, "--out", path)
        assert_refused("cannot write", *TRAIN, "--out", path)


def test_write_follows_symlink_and_refuses_directory():
    Path("link.csv").symlink_to("tasks.csv")
    write_files({Path("link.csv"): b"new"}, overwrite=True)
    assert Path("link.csv").is_symlink() and Path("tasks.csv").read_bytes() == b"new"
    Path("directory").mkdir()
    with pytest.raises(fogsim.ResultsError, match="not a regular file"):
        write_files({Path("directory"): b"new"}, overwrite=True)


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_save_figure_follows_overwrite_rule(suffix):
    from fogsim.report.figures import create_metric_figure, save_figure

    study, path = fogsim.sweep(make_scenario(), vary={"fogs.count": [1, 2]}, seeds=1, jobs=1), Path(f"a.{suffix}")
    for _ in range(2):
        save_figure(create_metric_figure(study, "delay_mean"), path)
    expected = path.read_bytes()
    with pytest.raises(fogsim.ResultsError, match="overwrite=True"):
        save_figure(create_metric_figure(study, "blocking"), path)
    assert path.read_bytes() == expected
    save_figure(create_metric_figure(study, "blocking"), path, overwrite=True)
    assert path.read_bytes() != expected
