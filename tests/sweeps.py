"""A tiny scenario, policy files and synthetic studies for the tests of sweeps."""

import json
import os
from pathlib import Path

from small import make_small_scenario

from fogsim.experiment.loading import create_study

TINY_SCENARIO = make_small_scenario(
    fogs={"count": 2}, devices={"count": 3}, app={"arrivals": {"poisson": 0.5}}, duration=10
)

# A policy that appends its process id to started.log in each run.
LOGGING_POLICY_SOURCE = """
import os, time
import fogsim

class Mine(fogsim.Policy):
    def __init__(self, mode: str = "normal"):
        self.mode = mode

    def setup(self, world):
        with open("started.log", "a") as log:
            log.write(f"{os.getpid()}\\n")
        if self.mode == "raises":
            raise ValueError("injected error")
        if self.mode == "crashes":
            os._exit(1)
        while self.mode == "hangs" and not os.path.exists("resume"):
            time.sleep(0.02)

    def at_device(self, decision):
        return decision.fogs[0]
"""

# The file that holds USE_CLOUD, and the statement with which policies/mine.py binds that module to `settings`.
IMPORT_STYLES = {
    "sibling": ("policies/settings.py", "import settings"),
    "sys.path": ("settings.py", "sys.path.insert(0, str(ROOT)); import settings"),
    "importlib": ("policies/computed.py", "settings = import_module('COMPUTED'.lower())"),
    "package": ("policies/package/inner/__init__.py", "from package import inner as settings"),
    "namespace": ("lib/space/leaf.py", "sys.path.append(str(ROOT / 'lib')); from space import leaf as settings"),
    "file": (
        "config/by_path.py",
        "spec = spec_from_file_location('by_path', ROOT / 'config/by_path.py'); "
        "settings = module_from_spec(spec); spec.loader.exec_module(settings)",
    ),
}


def write_importing_policy(style, in_hook, statement=None):
    """Write policies/mine.py, which imports `settings` on loading or in `setup`. Return the imported file."""
    file, statement = IMPORT_STYLES[style][0], statement or IMPORT_STYLES[style][1]
    header = "import pathlib, sys\nfrom importlib import import_module\n"
    header += "from importlib.util import find_spec, module_from_spec, spec_from_file_location\n"
    header += "ROOT = pathlib.Path(__file__).parents[1]\n" + ("" if in_hook else statement)
    setup = f"def setup(self, world):\n        {statement if in_hook else 'pass'}; self.use_cloud = settings.USE_CLOUD"
    source = LOGGING_POLICY_SOURCE.replace("def setup(self, world):", setup)
    Path("policies/package").mkdir(parents=True, exist_ok=True)
    Path("policies/package/__init__.py").touch()
    Path("policies/mine.py").write_text(
        header + source.replace("return ", "return decision.cloud if self.use_cloud else ")
    )
    return file


def write_module(file, use_cloud):
    """Keep the size and mtime constant, so that Python would accept the bytecode of the previous content."""
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(f"USE_CLOUD = {use_cloud}\n")
    os.utime(file, (1e9, 1e9))


def write_project():
    Path("mine.py").write_text(LOGGING_POLICY_SOURCE)
    text = "duration: 10 s\nfogs: {count: 2, cpus: 1, cpu_speed: 1 GHz}\ndevices: {count: 3}\n"
    Path("tiny.yaml").write_text(text + "apps: {arrivals: {poisson: 0.5/s}, runtime: 1 s, input: 1 kB}\n")


def pop_started_pids():
    """Return the process id of each run of `Mine` since the last call."""
    log = Path("started.log")
    lines = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


def make_study(samples, metric="blocking", xs=(5,), unit="", **record_fields):
    """Return a study from `samples`, which maps each policy to one list of values by seed for each of `xs`."""
    policies = list(samples)
    keys = [
        {"name": "x", "values": list(xs), "texts": [f"{x} {unit}".strip() for x in xs], "unit": unit, "policies": None},
        {"name": "policy", "values": policies, "texts": policies, "unit": "", "policies": policies},
    ]
    index_pairs = [(x, policy) for x in range(len(xs)) for policy in range(len(policies))]
    manifest = {
        "keys": [key | {"follows": None} for key in keys],
        "combinations": [{"picks": index_pair, "fingerprint": json.dumps(index_pair)} for index_pair in index_pairs],
        "seeds": list(range(1, len(samples[policies[0]][0]) + 1)),
        "against": policies[0],
        "metrics": [metric],
    }
    records = {
        (json.dumps((x, policy)), seed): {"metrics": {metric: value}, "notices": [], "curve": []} | record_fields
        for x, policy in index_pairs
        for seed, value in enumerate(samples[policies[policy]][x], 1)
        if value is not None
    }
    return create_study(manifest, records)
