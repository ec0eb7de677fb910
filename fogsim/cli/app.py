"""The `fogsim` command."""

import io
import os
import sys
from typing import Annotated

import typer

import fogsim
from fogsim.cli import check, listing, new, report, run, sweep, trace, train
from fogsim.cli.terminal import show_error
from fogsim.errors import FogsimError, PolicyError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("run")(run.run_scenario)
app.command("sweep")(sweep.run_sweep)
app.command("trace")(trace.query_trace)
app.command("report")(report.create_report)
app.command("train")(train.train_policy)
app.command("check")(check.check_scenario)
app.command("list")(listing.list_scenarios_and_policies)
app.command("new")(new.write_templates)
app.command("schema")(new.print_schema)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from fogsim.kernel import heap

        print(f"fogsim {fogsim.__version__} ({'interpreted' if heap.__file__.endswith('.py') else 'compiled'})")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version, and whether it is compiled.")
    ] = False,
) -> None:
    """Simulate task offloading in fog and edge networks. Start with: fogsim run hfco"""


def _configure_output_encoding() -> None:
    """Write UTF-8 to pipes and files, whose default on Windows is cp1252. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A sweep's worker processes print to the same stream.
        os.environ["PYTHONIOENCODING"] = f"{sys.stdout.encoding}:backslashreplace"


def main() -> None:
    _configure_output_encoding()
    sys.path.append("")  # For `--policy package.module:Class` in the working directory.
    try:
        app(prog_name="fogsim")
    except FogsimError as error:
        show_error(error)
        sys.exit(1 if isinstance(error, PolicyError) else 2)
