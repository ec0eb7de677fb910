"""`fogsim sweep`."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from fogsim.cli import arguments
from fogsim.cli.arguments import OutOption, OverwriteOption, PolicyOption, ScenarioArgument, SeedOption, SetOption
from fogsim.cli.terminal import escape_control_codes, print_message, show_notices, show_table

if TYPE_CHECKING:
    from fogsim.results.study import Study

_MAX_ROWS = 200
_DEFAULT_METRIC_COUNT = 2  # As many as fit in 80 columns.


def run_sweep(
    scenario: ScenarioArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option("--vary", metavar="KEY=A,B,C", help="Values or a range, such as fogs.count=5..30:5. Repeatable."),
    ] = None,
    together: Annotated[
        list[str] | None,
        typer.Option("--together", metavar="KEY,KEY", help="Varied keys whose values are paired, not crossed."),
    ] = None,
    settings: SetOption = None,
    policy: PolicyOption = None,
    seeds: Annotated[int | None, typer.Option("--seeds", metavar="N", help="The number of consecutive seeds.")] = None,
    seed: SeedOption = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="P", help="The policy to compare with. Default: the first.")
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option("--metrics", metavar="A,B", help="The metrics for tables and figures.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", metavar="N", min=1, help="Worker processes. Default: one per core.")
    ] = None,
    dask: Annotated[str | None, typer.Option("--dask", metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    keep_traces: Annotated[bool, typer.Option("--keep-traces", help="Also store each run's trace.")] = False,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Run every combination of the varied values for several seeds, and write tables and figures."""
    from fogsim.experiment.sweep.plan import plan_sweep
    from fogsim.experiment.sweep.pool import connect_dask_executor
    from fogsim.experiment.sweep.runner import format_failure_messages, run_plan

    if dask and jobs:
        raise typer.BadParameter("a Dask cluster has its own workers; remove --jobs")
    plan = plan_sweep(
        scenario,
        vary=arguments.parse_varied_keys(vary),
        together=[_split_commas(keys) for keys in together or ()],
        seeds=seeds,
        overrides=arguments.parse_overrides(settings, policy, seed),
        against=against,
        metrics=_split_commas(",".join(metrics or ())),
    )
    with connect_dask_executor(dask, _show_notice) if dask else nullcontext() as executor:
        out = out or arguments.create_results_directory(scenario)
        try:
            study = run_plan(plan, out, jobs, executor, keep_traces, _show_notice, overwrite=overwrite)
        except KeyboardInterrupt:
            print_message(
                f"Interrupted. The finished runs are stored; the same command with --out {out} resumes the sweep."
            )
            raise
    _show_summary(study)
    show_notices(study.notices)
    for message in format_failure_messages(study):
        print_message(f"error: {message}")
    print_message(f"Stored in {out}" + (", with each traceback in failures.csv" if len(study.failures) else ""))
    if len(study.failures):
        raise typer.Exit(1)


def _show_notice(notice: str) -> None:
    show_notices([notice])


def _split_commas(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _show_summary(study: Study) -> None:
    from fogsim.report.tables import build_summary_table, format_caption, list_findings

    metrics = study.main_metrics
    if missing_metrics := [name for name in study.manifest["metrics"] or () if name not in metrics]:
        _show_notice(f"no run has a value for {', '.join(missing_metrics)}")
    if not metrics:
        return
    shown_metrics = metrics if study.manifest["metrics"] else metrics[:_DEFAULT_METRIC_COUNT]
    table = build_summary_table(study, shown_metrics)
    numeric_columns = range(len(study.keys), len(study.keys) + len(shown_metrics))
    show_table(table.columns.tolist(), table.head(_MAX_ROWS).itertuples(index=False), right_aligned=numeric_columns)
    if len(table) > _MAX_ROWS:
        print(f"and {len(table) - _MAX_ROWS:,} more rows, in summary.csv")
    print(
        escape_control_codes(
            "\n".join(["", format_caption(study, shown_metrics), *list_findings(study, shown_metrics)])
        )
    )
    if omitted_metrics := metrics[len(shown_metrics) :]:
        print(f"summary.md and figures/ have {', '.join(omitted_metrics)} too.")
