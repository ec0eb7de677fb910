"""Writes a report as one self-contained HTML file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from plotly.offline import get_plotlyjs

from fogsim.errors import FogsimError
from fogsim.report.run_page import build_run_page
from fogsim.results.exports import is_own_report, open_export
from fogsim.results.run import Run
from fogsim.results.time_window import Time

if TYPE_CHECKING:
    from fogsim.results.study import Study


def write_report(
    result: Run | Study,
    path: str | Path,
    *,
    start: Time | None = None,
    end: Time | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the HTML report of a run or a sweep.

    Args:
        result: The run or sweep.
        path: The output file.
        start: The start of the window of a run's timeline, in seconds or as text with a unit.
        end: The end of that window. Without either, the timeline shows the tasks with the most blocking.
        overwrite: Whether to replace a different file. report.html in the result's own directory is always replaced.

    Returns:
        The path of the report.

    Raises:
        FogsimError: The window is invalid or contains no task, or `result` has no timeline.
        ResultsError: `path` cannot be written or may not be replaced.
    """
    path, metrics = Path(path), result.metrics if isinstance(result, Run) else {}
    with open_export(path, result.manifest, overwrite or is_own_report(path, result.manifest, metrics)) as stream:
        stream.write(_render_report(result, start, end).encode())
    return path


def _render_report(result: Run | Study, start: Time | None, end: Time | None) -> str:
    if isinstance(result, Run):
        page = build_run_page(result, start, end)
    elif (start, end) == (None, None):
        from fogsim.report.study_page import build_study_page

        page = build_study_page(result)
    else:
        raise FogsimError("start and end (--from, --to) select a timeline window, but a sweep has no timeline")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fogsim.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("report.html").render(page=page, plotly=get_plotlyjs())
