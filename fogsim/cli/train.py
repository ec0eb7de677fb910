"""`fogsim train`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from fogsim.cli import arguments
from fogsim.cli.arguments import OverwriteOption, PolicyOption, ScenarioArgument, SeedOption, SetOption
from fogsim.cli.terminal import print_message, show_notices, show_progress, show_table

_CURVE_METRICS = ("delay_mean", "blocking", "load_variance", "normalized_delay", "cell_offloaders_mean")


def train_policy(
    scenario: ScenarioArgument,
    policy: PolicyOption = None,
    episodes: Annotated[
        int | None, typer.Option("--episodes", metavar="N", help="Default: 10 runs, or a cell's own episodes.")
    ] = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    cell: Annotated[str | None, typer.Option("--cell", metavar="NAME", help="The cell to train in.")] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Default: policy.npz in a new directory under results/."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Train a learning policy, print its learning curve and store it."""
    from fogsim.experiment.training import Training
    from fogsim.policies.stored import check_destination
    from fogsim.results.glossary import format_metric

    try:
        training = Training(scenario, arguments.parse_overrides(settings, policy, seed), episodes, cell)
        check_destination(out or Path("results") / ".new", training.header, overwrite, training.input_files)
        with show_progress("Training", lambda: training.progress):
            trained_policy = training.run()
    except KeyboardInterrupt:
        print_message("Interrupted; nothing was stored.")
        raise
    metrics = [key for key in _CURVE_METRICS if key in trained_policy.curve]
    rows = [
        [row["episode"], *(format_metric(key, row[key]) for key in metrics)]
        for row in trained_policy.curve.to_dict("records")
    ]
    show_table(("episode", *metrics), rows, right_aligned=range(len(metrics) + 1))
    show_notices(training.notices)
    file = trained_policy.save(out or arguments.create_results_directory(scenario) / "policy.npz", overwrite=overwrite)
    print_message(f"Stored in {file}")
    print_message(f"To use it: --policy {shlex.quote(json.dumps({'name': training.spec.name, 'file': str(file)}))}")
