import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class CliResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(working_directory, capsys, monkeypatch):
    """Run a `fogsim` command in this process, which avoids importing the libraries for each test."""
    from fogsim.cli.app import main

    def run_command(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["fogsim", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CliResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture
def spawn(working_directory):
    """Start `python ARGUMENTS` on the fogsim under test, and kill it when the test ends."""
    import os

    import fogsim

    processes = []

    def start_process(*arguments, **environment):
        variables = os.environ | {"PYTHONPATH": str(Path(fogsim.__file__).parents[1])} | environment
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, *map(str, arguments)], env=variables, **pipes))
        return processes[-1]

    yield start_process
    for process in processes:
        with process:  # Closes its pipes and waits.
            process.kill()


@pytest.fixture
def public_data():
    """The directory of public data sets beside the checkout."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return directory
