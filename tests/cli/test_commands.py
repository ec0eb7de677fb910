import json
import signal
from pathlib import Path

import pytest

import fogsim

SHORT_DURATION = ("--set", "duration=20 s")
POLICY_SOURCE = """import fogsim

class ShortestQueue(fogsim.Policy):
    def at_device(self, decision):
        print("deciding")
        return min(decision.fogs, key=lambda fog: fog.queued)

class Broken(fogsim.Policy):
    def at_device(self, decision):
        return self.pick(decision)

    def pick(self, decision):
        return decision.fogs[7]
"""


def test_run_prints_metrics_and_creates_unique_directories(cli, working_directory):
    results = [cli("run", "hfco", *SHORT_DURATION) for _ in range(2)]
    assert [result.status for result in results] == [0, 0]
    assert "delay_mean" in results[0].out and "blocking" in results[0].out
    assert [fogsim.load(directory).seed for directory in (working_directory / "results").iterdir()] == [1, 1]


def test_run_with_policy_file_overrides_and_json(cli, working_directory):
    (working_directory / "mine.py").write_text(POLICY_SOURCE)
    result = cli(
        "run",
        "hfco",
        *SHORT_DURATION,
        *["--policy", "mine.py:ShortestQueue", "--set", "fogs.count=5", "--seed", "3", "--out", "out", "--json"],
    )
    run = fogsim.load("out")
    assert json.loads(result.out) == json.loads((working_directory / "out" / "metrics.json").read_text())
    assert (run.seed, run.scenario["fogs"]["count"], list(run.manifest["inputs"])) == (
        3,
        5,
        [str(working_directory / "mine.py")],
    )


def test_run_of_results_directory_suggests_manifest(cli):
    cli("run", "hfco", *SHORT_DURATION, "--out", "stored")
    result = cli("run", "stored")
    assert result.status == 2 and str(Path("stored", "manifest.json")) in result.err


def test_run_with_public_backbone(cli, public_data):
    result = cli("run", public_data.parent / "scenarios" / "mixed.yaml", "--set", "duration=70 s", "--out", "out")
    assert result.status == 0
    # New York to Chicago is about 1,146 km.
    assert fogsim.load("out").topology.edges["New York", "Chicago"]["latency"] == pytest.approx(
        1146 / 200_000, rel=0.01
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["hfc"], "did you mean 'hfco'?"),
        (["hfco", "--set", "fogs.cont=5"], "--set: fogs.cont: unknown key; did you mean 'count'?"),
        (["hfco", "--set", "duration=60"], "--set: duration: 60 has no unit"),
        (["hfco", "--set", "duration"], "expected KEY=VALUE"),
        (["hfco", "--set", "fogs={count"], "not valid YAML"),
        (["hfco", "--seed", "-1"], "--seed: seed: must be at least 0"),
        (["hfco", "--policy", "frn"], "--policy: policy: unknown policy 'frn'"),
        (["hfco", "--set", "\x1b[2Jx=1"], "\\x1b"),
    ],
)
def test_invalid_input_exits_2_without_output(cli, working_directory, arguments, message):
    result = cli("run", *arguments, "--out", "out")
    assert (result.status, result.out, list(working_directory.iterdir())) == (2, "", [])
    assert message in result.err and "Traceback" not in result.err


def test_policy_error_shows_user_frames_task_and_time(cli, working_directory):
    (working_directory / "mine.py").write_text(POLICY_SOURCE)
    result = cli("run", "hfco", "--policy", "mine.py:Broken", "--set", "apps.arrivals={times: [2.5 s]}", "--out", "out")
    frames = [line for line in result.err.splitlines() if line.startswith("  File")]
    assert [frame.split(", ", 1)[1] for frame in frames] == ["line 10, in at_device", "line 13, in pick"]
    assert "at 2.5 s: IndexError" in result.err and "on task " in result.err
    assert result.status == 1 and not (working_directory / "out").exists()


def test_sigint_stops_run_without_output(spawn, working_directory):
    (working_directory / "mine.py").write_text(POLICY_SOURCE)
    process = spawn("-u", "-m", "fogsim", "run", "hfco", "--policy", "mine.py:ShortestQueue", "--set", "duration=500 h")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    error = process.communicate()[1]
    assert (process.returncode, error.strip()) == (130, "Interrupted; nothing was stored.")
    assert not (working_directory / "results").exists()


def test_check_prints_defaults_tasks_and_load(cli):
    result = cli("check", "hfco")
    # 100 x 0.15/s x 3600 s; 15/s x 5.5 GHz x 15.5 s over 950 GHz.
    assert "Expected tasks: 54,000" in result.out and "1.35 of the fogs' CPU" in result.out
    assert any("discipline: fifo" in line and "# default" in line for line in result.out.splitlines())
    assert "unstable" in result.err


def test_list_shows_scenarios_and_parameters(cli):
    out = cli("list").out
    assert all(word in out for word in ("factory", "hospital", "round-robin", "threshold=0 s"))


def test_new_writes_runnable_study_without_overwriting(cli, working_directory):
    assert cli("new", "study").status == 0
    assert cli("run", "study.yaml", "--set", "duration=40 s").status == 0
    (working_directory / "study.yaml").write_text("mine")
    assert (cli("new", "study").status, (working_directory / "study.yaml").read_text()) == (2, "mine")


def test_help_loads_no_heavy_library(spawn):
    imports = spawn("-X", "importtime", "-m", "fogsim", "--help").communicate()[1]
    assert "typer" in imports
    assert [name for name in ("numpy", "pandas", "pydantic", "networkx", "simpy") if f" {name}\n" in imports] == []
