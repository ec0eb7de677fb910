"""`fogsim run`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

import fogsim
from fogsim.cli import arguments
from fogsim.cli.arguments import OutOption, OverwriteOption, PolicyOption, ScenarioArgument, SeedOption, SetOption
from fogsim.cli.terminal import print_message, show_metrics, show_notices, show_progress


def run_scenario(
    scenario: ScenarioArgument,
    policy: PolicyOption = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    out: OutOption = None,
    overwrite: OverwriteOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the metrics, as one JSON object.")] = False,
    record_decisions: Annotated[
        bool,
        typer.Option("--record-decisions", help="Record each decision's candidates and scores, for 'fogsim trace'."),
    ] = False,
    trace: Annotated[
        bool, typer.Option(" /--no-trace", help="Store only the metrics, to save memory.", show_default=False)
    ] = True,
) -> None:
    """Run a scenario once, print its metrics and store its results."""
    from fogsim.experiment.manifest import build_manifest
    from fogsim.results.store import check_destination, format_metrics_json

    try:
        # A policy's own output must not corrupt the JSON on stdout.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            resolved_scenario = fogsim.load_scenario(
                scenario, overrides=arguments.parse_overrides(settings, policy, seed)
            )
            requested = {"tasks": trace, "decisions": record_decisions}
            table_names = [name for name in requested if requested[name] and resolved_scenario.fogs]
            check_destination(
                out or Path("results") / ".new", build_manifest(resolved_scenario), table_names, overwrite
            )
            simulation = fogsim.Simulation(resolved_scenario, record_decisions=record_decisions, trace=trace)
            with show_progress("Simulating", lambda: simulation.progress):
                result = simulation.run()
    except KeyboardInterrupt:
        print_message("Interrupted; nothing was stored.")
        raise
    print(format_metrics_json(result.metrics)) if as_json else show_metrics(result.metrics)
    show_notices(result.notices)
    print_message(f"Stored in {result.save(out or arguments.create_results_directory(scenario), overwrite=overwrite)}")
