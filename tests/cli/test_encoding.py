"""Commands in a locale that is not UTF-8, as on Windows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import fogsim

SCENARIO = """duration: 5 s
fogs: {name: Łódź, count: 2, cpu_speed: 1 GHz}
devices: {name: датчик, count: 2}
apps: {name: 视频, arrivals: {poisson: 1/s}, runtime: 100 ms}
"""
POLICY_SOURCE = """import fogsim

class Printing(fogsim.Policy):
    def at_device(self, decision):
        print(decision.fogs[0].name)  # Łódź
        return decision.fogs[0]
"""
# One process runs every command, to import the libraries once.
DRIVER = """import json, sys
from fogsim.cli.app import main
for arguments in json.loads(sys.argv[1]):
    sys.argv = ["fogsim", *arguments.split()]
    try:
        main()
    except SystemExit as error:
        print(f"<exit {error.code}>", flush=True)
"""
EXPECTED_OUTPUT = {
    "check names.yaml": "name: 视频",
    "list": "─",
    "new fresh": "",
    "schema": "duration",
    "run names.yaml --policy printing.py:Printing --record-decisions --out stored": "Łódź-",
    "run stored/manifest.json --out again": "delay_mean",
    "trace stored": "датчик-0",
    "trace stored --task 0": "Łódź-",
    "trace stored --by app": "视频",
    "trace stored --export events.csv": "",
    "trace stored --export timeline.json": "",
    "trace stored --export network.graphml": "",
    "report stored": "",
    "train names.yaml --policy hfco --episodes 1": "episode",
    "sweep names.yaml --vary policy=nearest,printing.py:Printing --seeds 2 --jobs 2 --metrics blocking": "±",
}


def test_every_command_writes_utf_8(working_directory):
    Path("names.yaml").write_text(SCENARIO, "utf-8")
    Path("printing.py").write_text(POLICY_SOURCE, "utf-8")
    # The C locale makes ASCII the default encoding of files, so that a read or write without `encoding` fails.
    environment = {"PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment["PYTHONPATH"] = str(Path(fogsim.__file__).parents[1])
    command = [sys.executable, "-c", DRIVER, json.dumps(list(EXPECTED_OUTPUT))]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8", timeout=300)
    *outputs, _ = process.stdout.split("<exit 0>")
    assert len(outputs) == len(EXPECTED_OUTPUT), process.stderr
    for output, (arguments, expected) in zip(outputs, EXPECTED_OUTPUT.items(), strict=True):
        assert expected in output, arguments
    for name in ("events.csv", "timeline.json", "network.graphml", "stored/report.html"):
        assert "Łódź" in Path(name).read_text("utf-8")
    local_manifest = fogsim.run("names.yaml", policy="printing.py:Printing").manifest
    assert fogsim.load("stored").manifest["policy_source"] == local_manifest["policy_source"]
