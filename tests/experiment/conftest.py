import sys

import pytest
from sweeps import write_project

from fogsim.scenario.user_modules import get_import_log


@pytest.fixture
def project(working_directory, monkeypatch):
    """Write `tiny.yaml` and `mine.py`, and disable figures and the report for speed."""
    write_project()
    monkeypatch.setattr("fogsim.report.study_files._write_figures_and_report", lambda *_: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield working_directory
    get_import_log().unload_modules()
