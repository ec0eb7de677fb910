"""`fogsim trace`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fogsim
from fogsim.cli.arguments import OverwriteOption
from fogsim.cli.terminal import print_message, show_explanation, show_rows
from fogsim.errors import FogsimError

if TYPE_CHECKING:
    import pandas as pd

DirectoryArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")]
FromOption = Annotated[str | None, typer.Option("--from", metavar="T", help="The window's start, such as 90s.")]
ToOption = Annotated[str | None, typer.Option("--to", metavar="T", help="The window's end, such as 2min.")]


def _make_option(name: str, metavar: str, help_text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help_text)


def query_trace(
    directory: DirectoryArgument,
    task: Annotated[
        int | None, _make_option("--task", "ID", "Explain this task or, with other filters, list its events.")
    ] = None,
    node: Annotated[list[str] | None, _make_option("--node", "NAME", "Events at this node. Repeatable.")] = None,
    event: Annotated[list[str] | None, _make_option("--event", "KIND", "Such as queued,started. Repeatable.")] = None,
    status: Annotated[list[str] | None, _make_option("--status", "S", "Tasks done, late, dropped or failed.")] = None,
    start: FromOption = None,
    end: ToOption = None,
    slowest: Annotated[
        int | None, _make_option("--slowest", "N", "The N slowest tasks, with their time breakdown.")
    ] = None,
    by: Annotated[
        str | None, _make_option("--by", "KEY", "Metrics by cause, app, group, device, node, tier or status.")
    ] = None,
    slot: Annotated[int | None, _make_option("--slot", "N", "Compare a cell's slot with the optimum.")] = None,
    cell: Annotated[str | None, _make_option("--cell", "NAME", "The cell of --slot, if there are several.")] = None,
    export: Annotated[
        Path | None, _make_option("--export", "FILE", ".csv, .parquet, .json for Perfetto, or .graphml.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Filter a run's events, explain a task or a slot, or export the trace."""
    from fogsim.report.export import export_rows, export_trace
    from fogsim.results.trace.groups import SUMMARY_COLUMNS
    from fogsim.results.trace.selection import Selection

    options = {
        "task": task,
        "node": node,
        "event": _split_names(event),
        "status": _split_names(status),
        "start": start,
        "end": end,
    }
    filters: dict[str, Any] = {
        key: value for key, value in (options | {"slowest": slowest}).items() if value is not None
    }
    if bool(filters) + (by is not None) + (slot is not None) > 1:
        raise FogsimError("--by, --slot and the filters are mutually exclusive")
    if cell is not None and slot is None:
        raise FogsimError("--cell names the cell of a slot; add --slot N")
    if overwrite and not export:
        raise FogsimError("--overwrite applies to the file of --export; add --export FILE")
    run = fogsim.load(directory)
    if not isinstance(run, fogsim.Run):
        raise FogsimError(f"{directory} holds a sweep; name one of its runs, which 'fogsim sweep --keep-traces' stores")

    def output_rows(tables: Iterable[pd.DataFrame], terminal_columns: list[str] | None = None) -> None:
        if export:
            print_message(f"Wrote {export_rows(run, tables, export, overwrite):,} rows to {export}")
        else:
            show_rows(tables, terminal_columns)

    if export and export.suffix.lower() == ".graphml":
        if filters or by is not None or slot is not None:
            raise FogsimError("a .graphml file holds the whole topology; remove the other options")
        print_message(f"Wrote the topology to {run.export_topology(export, overwrite=overwrite)}")
    elif slot is not None:
        explanation = run.explain_slot(slot, cell)
        output_rows([explanation.users]) if export else show_explanation(explanation)
    elif by is not None:
        output_rows([run.metrics_by(by).reset_index()], [by, *SUMMARY_COLUMNS, "utilization"])
    elif not filters and "tasks" not in run.table_names and "slots" in run.table_names:
        output_rows([run.slots], ["cell", "phase", "slot", "user", "offloaded", "delay"])
    elif export:
        print_message(f"Wrote {export_trace(run, export, overwrite=overwrite, **filters):,} events to {export}")
    elif task is not None and len(filters) == 1:
        show_explanation(run.explain(task))
    elif slowest is not None and not event:
        output_rows([run.slowest(filters.pop("slowest"), **filters)], ["task", "node", "status", "total"])
    else:
        output_rows(Selection.from_filters(run, **filters).iter_events())


def _split_names(values: list[str] | None) -> list[str] | None:
    return [name.strip().lower() for value in values for name in value.split(",")] if values else None
