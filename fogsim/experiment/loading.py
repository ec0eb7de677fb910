"""Opens stored results, and injects the functions that `results` cannot import: migration and HTML rendering."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from fogsim.results.run import Run, load_run
from fogsim.results.study import Study, load_study
from fogsim.results.study_store import is_study
from fogsim.scenario.sections.policy import migrate_policies


def _migrate_scenario(scenario: Mapping[str, Any]) -> dict[str, Any]:
    """Migrate the built-in policies of a 0.1.0 scenario. Migrating any other would import the user's code."""
    from fogsim.policies import registry  # Deferred, so that `fogsim trace` does not import the engine.

    return migrate_policies(scenario, registry, only=registry.BUILT_IN)


def _render_study_html(study: Study) -> str:
    from fogsim.report.tables import format_study_html

    return format_study_html(study)


create_study = partial(Study, render_html=_render_study_html, migrate_scenario=_migrate_scenario)


def load(directory: str | Path) -> Run | Study:
    """Open a stored run or sweep. No policy code is imported and nothing is unpickled.

    Args:
        directory: The output directory of `Run.save`, `sweep` or a command's `--out`.

    Returns:
        A `Study` if the directory contains a sweep, otherwise a `Run`.

    Raises:
        ResultsError: The directory contains no results, or they are corrupt or have a newer format.
    """
    if is_study(Path(directory)):
        return load_study(directory, create_study)
    return load_run(directory, _migrate_scenario)
