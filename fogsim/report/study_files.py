"""Writes a study's tables and figures."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fogsim.errors import ResultsError
from fogsim.report import tables
from fogsim.results.study import Study


def write_study(study: Study, output_directory: Path, notify: Callable[[str], None]) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    tables.write_csv(study.runs, output_directory / "runs.csv")
    tables.write_csv(study.summary(), output_directory / "summary.csv")
    if len(study.failures):
        tables.write_csv(study.failures, output_directory / "failures.csv")
    if study.main_metrics:
        _write_tables(study, output_directory)
    _write_figures_and_report(study, output_directory, notify)


def _write_tables(study: Study, output_directory: Path) -> None:
    metrics = study.main_metrics
    contents = {
        "summary": (
            tables.build_summary_table(study, metrics, descriptive=True),
            [tables.format_caption(study, metrics)],
        )
    }
    if tables.is_comparable(study):
        tables.write_csv(study.compare(metrics=study.metrics), output_directory / "comparisons.csv")
        notes = [tables.format_comparison_caption(study)]
        contents["comparisons"] = (
            tables.build_comparison_table(study, metrics),
            notes + tables.list_findings(study, metrics),
        )
    for name, (table, notes) in contents.items():
        footer = "".join(f"\n{tables.escape_markdown(note)}\n" for note in (*notes, *study.notices))
        (output_directory / f"{name}.md").write_text(tables.to_markdown(table, len(study.keys)) + footer, "utf-8")
        comment = f"% {tables.replace_unprintable(notes[0])}\n% Needs \\usepackage{{booktabs}}.\n"
        (output_directory / f"{name}.tex").write_text(comment + tables.to_latex(table, len(study.keys)), "utf-8")


def _write_figures_and_report(study: Study, output_directory: Path, notify: Callable[[str], None]) -> None:
    from fogsim.report import figures, html

    html.write_report(study, output_directory / "report.html")
    figure_factories = {metric: partial(figures.create_metric_figure, study, metric) for metric in study.main_metrics}
    if len(study.curves):
        figure_factories["learning"] = partial(figures.create_learning_figure, study)
    (output_directory / "figures").mkdir()
    skipped_by_cause: dict[str, list[str]] = {}
    for name, create_figure in figure_factories.items():
        try:
            figure = create_figure()
        except ResultsError as error:
            skipped_by_cause.setdefault(str(error), []).append(name)
            continue
        for suffix in ("png", "pdf"):
            figures.save_figure(
                figure, output_directory / "figures" / f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:100]}.{suffix}"
            )
    for cause, names in skipped_by_cause.items():
        notify(f"no figure of {', '.join(names)}: {cause}; plot a subset with fogsim.report.figures")
