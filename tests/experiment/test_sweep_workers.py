"""Sweeps on real processes: killed, interrupted, and on a Dask cluster."""

import functools
import itertools
import json
import os
import signal
import socket
import time
from pathlib import Path, PureWindowsPath

import networkx as nx
import pandas as pd
import pytest
from sweeps import (
    IMPORT_STYLES,
    LOGGING_POLICY_SOURCE,
    TINY_SCENARIO,
    pop_started_pids,
    write_importing_policy,
    write_module,
)

import fogsim
from fogsim.experiment.sweep.case import replace_paths
from fogsim.experiment.sweep.plan import plan_sweep
from fogsim.experiment.sweep.worker import Job, execute_job

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}

# A worker with no access to the caller's directory, as on another machine.
ISOLATED_WORKER_SOURCE = """
import asyncio, os, sys
from distributed import Worker

address, hidden_directory, worker_directory = sys.argv[1:]
os.chdir(worker_directory)
sys.path.remove("")

def check_access(path):
    if str(path).startswith(hidden_directory):
        raise FileNotFoundError(2, "No such file or directory", path)

sys.addaudithook(lambda event, details: event in ("open", "os.listdir", "os.mkdir") and check_access(details[0]))
os.stat = lambda path, *, stat=os.stat, **options: check_access(path) or stat(path, **options)

async def serve():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    async with Worker(address, nthreads=2, local_directory=worker_directory, **loopback) as worker:
        await worker.finished()

asyncio.run(serve())
"""


@functools.cache
def compute_power_of_half(exponent):
    return compute_power_of_half(exponent - 1) / 2 if exponent else 1


class HalfCloudPolicy(fogsim.Policy):
    """No worker can import this module."""

    @functools.cached_property
    def share(self):
        return compute_power_of_half(1)

    def at_device(self, decision):
        return decision.cloud if self.rng.random() < self.share else decision.fogs[0]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_process_pool_matches_serial_run_and_survives_crash(project):
    policies = [{"name": "mine.py:Mine", "mode": "crashes"}, HalfCloudPolicy(), "mine.py:Mine", "hfco"]
    study = fogsim.sweep(TINY_SCENARIO, vary={"policy": policies}, jobs=2)
    serial_study = fogsim.sweep(TINY_SCENARIO, vary={"policy": policies[1:]}, jobs=1)
    pd.testing.assert_frame_equal(study.runs, serial_study.runs, check_exact=True)
    assert study.failures["policy"].tolist() == ["Mine(mode=crashes)"] and "died" in study.failures["error"][0]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGINT"])
def test_interrupted_sweep_keeps_runs_and_terminates_workers(project, cli, spawn, signal_name):
    psutil = pytest.importorskip("psutil")
    command = ("sweep", "tiny.yaml", "--policy", "mine.py:Mine", "--vary", "policy.mode=normal,hangs", "--out", "study")
    # A shell starts a background job with Ctrl-C ignored.
    main = "import signal, fogsim.cli.app as a; signal.signal(signal.SIGINT, signal.default_int_handler); a.main()"
    process, journal = spawn("-c", main, *command, "--jobs", 2), Path("study/journal.jsonl")
    wait_until(
        lambda: journal.exists() and journal.stat().st_size and len(Path("started.log").read_text().split()) == 2
    )
    workers = [psutil.Process(int(pid)) for pid in pop_started_pids()]
    process.send_signal(getattr(signal, signal_name))
    errors = process.communicate(timeout=60)[1]  # The workers hold the pipes too, so this awaits their exit.
    assert signal_name == "SIGKILL" or (
        process.returncode == 130 and "--out study" in errors and "Traceback" not in errors
    )
    wait_until(lambda: all(not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE for worker in workers))
    Path("resume").touch()
    assert (
        cli(*command, "--jobs", 1).status == 0 and len(pop_started_pids()) == 1 and len(fogsim.load("study").runs) == 2
    )


def test_dask_workers_receive_files_and_match_local_run(project, cli, spawn, tmp_path_factory, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("fogsim.experiment.sweep.pool._MAX_BYTES_IN_FLIGHT", 1)
    nx.write_graphml(nx.path_graph(2), "net.graphml")
    Path("mine.py").write_text(
        "import rule\n" + LOGGING_POLICY_SOURCE.replace("decision.fogs[0]", "rule.pick(decision)")
    )
    Path("rule.py").write_text("def pick(decision): return decision.fogs[0]")
    command = ("sweep", "tiny.yaml", "--set", "topology.file=net.graphml", "--vary", "policy=hfco,mine.py:Mine")
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        for _ in range(2):
            spawn("-c", ISOLATED_WORKER_SOURCE, address, project, tmp_path_factory.mktemp("worker"))
        cluster.wait_for_workers(2, timeout=120)

        result = cli(*command, "--seeds", 4, "--dask", address, "--keep-traces", "--out", "remote")
        assert result.status == 0 and pop_started_pids() == [], result.err
        cli(*command, "--seeds", 4, "--jobs", 1, "--out", "local")
        assert Path("remote/runs.csv").read_bytes() == Path("local/runs.csv").read_bytes()
        stored_run = fogsim.load("remote").trace({"policy": "Mine"}, seed=2)
        assert stored_run.scenario["topology"]["file"] == str(Path("net.graphml").resolve()) and len(stored_run.tasks)

        Path("rule.py").write_text("def pick(decision): return decision.cloud")  # The workers have the old source.
        assert cli(*command, "--seeds", 4, "--dask", address, "--out", "remote").status == 0
        assert fogsim.load("remote").runs.query("policy == 'Mine'")["cloud_share"].tolist() == [1] * 4

        with distributed.Client(address) as client:
            for style, in_hook in itertools.product(IMPORT_STYLES, (False, True)):
                file = write_importing_policy(style, in_hook)
                for use_cloud in (0, 1):
                    write_module(file, use_cloud)
                    study = fogsim.sweep(
                        TINY_SCENARIO, policy="policies/mine.py:Mine", executor=client.get_executor(), out="b"
                    )
                    assert study.failures["error"].tolist() == [], (style, in_hook)
                    assert study.runs["cloud_share"].tolist() == [use_cloud], (style, in_hook)
                Path(file).unlink()
            remote_study = fogsim.sweep(TINY_SCENARIO, policy=HalfCloudPolicy, seeds=2, executor=client.get_executor())
    pd.testing.assert_frame_equal(
        remote_study.runs, fogsim.sweep(TINY_SCENARIO, policy=HalfCloudPolicy, seeds=2, jobs=1).runs, check_exact=True
    )


def test_dask_worker_crash_fails_only_its_run(project):
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    vary = {"policy.mode": ["crashes", "normal"]}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),  # Fewer restarts than by default.
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=50, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        study = fogsim.sweep(TINY_SCENARIO, policy="mine.py:Mine", vary=vary, executor=client.get_executor())
    assert study.runs["policy.mode"].tolist() == ["normal"]
    assert study.failures["policy.mode"].tolist() == ["crashes"] and "died" in study.failures["error"][0]


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX worker")
@pytest.mark.parametrize("root", ["C:/Users/Ann Lee", "//server/share/ann"])
def test_posix_worker_runs_windows_job(project, root):
    write_module(write_importing_policy("sys.path", in_hook=False), 1)
    nx.write_graphml(nx.path_graph(2), "net.graphml")
    (case,) = plan_sweep(
        TINY_SCENARIO, overrides={"policy": "policies/mine.py:Mine", "topology.file": "net.graphml"}
    ).cases

    def convert_path(path):
        return str(PureWindowsPath(root, Path(path).relative_to(project)))

    contents = {convert_path(path): Path(path).read_bytes() for path in case.files}
    case._document = replace_paths(case._document, {path: convert_path(path) for path in case.files})
    case.files = {convert_path(path): digest for path, digest in case.files.items()}
    case.locations = {
        name: location._replace(file=convert_path(location.file)) for name, location in case.locations.items()
    }
    case.code_directories, case.search_directories = [*map(convert_path, case.code_directories)], []
    record = execute_job(Job(case, 1, convert_path(project / "study/trace"), contents))
    assert record["metrics"]["cloud_share"] == 1
    assert json.loads(record["files"]["manifest.json"])["inputs"].keys() >= {convert_path(project / "net.graphml")}
    assert record["imports"][0].keys() == {convert_path(project / name) for name in ("policies/mine.py", "settings.py")}


def test_unreachable_scheduler_is_reported(project, cli):
    pytest.importorskip("distributed")  # Adds its defaults, which leaving `config.set` would otherwise remove.
    dask = pytest.importorskip("dask")
    with socket.socket() as unresponsive_socket, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        unresponsive_socket.bind(("127.0.0.1", 0))
        result = cli("sweep", "tiny.yaml", "--dask", f"127.0.0.1:{unresponsive_socket.getsockname()[1]}")
    assert result.status == 2 and "cannot reach a Dask scheduler" in result.err and not Path("results").exists()
