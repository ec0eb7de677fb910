"""The arguments that several commands share."""

from __future__ import annotations

import itertools
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fogsim.scenario.loading.loader import Override

ScenarioArgument = Annotated[str, typer.Argument(metavar="SCENARIO", help="A file, or a name from 'fogsim list'.")]
PolicyOption = Annotated[
    str | None,
    typer.Option("--policy", metavar="P", help="A name, mine.py:Class, or '{name: fran, threshold: 50 ms}'."),
]
SeedOption = Annotated[int | None, typer.Option("--seed", metavar="N", help="Override the scenario's seed.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a dotted key, such as fogs.count=5. Repeatable."),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Default: a new directory under results/.")
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing output that differs. An input is never replaced.")
]


def parse_overrides(settings: list[str] | None, policy: str | None = None, seed: int | None = None) -> list[Override]:
    from fogsim.scenario.loading.loader import Override

    option_overrides = [
        Override.parse(f"{key}={value}", f"--{key}")
        for key, value in (("policy", policy), ("seed", seed))
        if value is not None
    ]
    return [Override.parse(setting) for setting in settings or ()] + option_overrides


def parse_varied_keys(texts: list[str] | None) -> list[Override]:
    """Parse each `KEY=A,B,C`, with the values written as in a scenario file's list."""
    from fogsim.errors import Problem, ScenarioError
    from fogsim.scenario.loading.loader import Override

    axes = []
    for text in texts or ():
        key, _, values = text.partition("=")
        if not values.strip():
            raise ScenarioError(Problem("expected KEY=A,B,C or a range, such as fogs.count=5..30:5", text, "--vary"))
        axis = Override.parse(f"{key}=[{values}]", "--vary")
        is_bracketed = len(axis.value) == 1 and isinstance(axis.value[0], list)
        axes.append(Override(axis.key, axis.value[0], "--vary") if is_bracketed else axis)
    return axes


def create_results_directory(scenario: str) -> Path:
    """Create a directory under results/ with a name that is unique, also among concurrent commands."""
    stem = f"{re.sub(r'[^A-Za-z0-9_-]', '_', Path(scenario).stem)[:60]}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        directory = Path("results") / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return directory
