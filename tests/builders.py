"""Scenario and command helpers for tests."""

import subprocess
import sys
from pathlib import Path

import fogsim

FOG = {"count": 1, "cpus": 4, "cpu_speed": 1e9}


def make_scenario(**sections):
    apps = {"arrivals": {"times": [0]}, "runtime": 1}
    return {"duration": 60, "fogs": FOG, "devices": {"count": 1}, "apps": apps} | sections


def replay_table(text, app=None, **replay_keys):
    Path("tasks.csv").write_text(text)
    replay = {"file": "tasks.csv", "units": {"created": "s", "runtime": "s"}} | replay_keys
    return fogsim.run(make_scenario(apps={"replay": replay} | (app or {})))


def run_cli(*arguments):
    return subprocess.run([sys.executable, "-m", "fogsim", *arguments], capture_output=True, text=True)


def has_notice(run, keyword):
    return any(keyword in notice for notice in run.notices)
