"""Loads a scenario, with policies validated against the registry."""

from collections.abc import Iterable, Mapping
from typing import Any

from fogsim.experiment.digest_check import DigestCheck
from fogsim.policies import registry
from fogsim.scenario.loading.loader import Draft, Override, Source
from fogsim.scenario.model import Scenario

Overrides = Mapping[str, Any] | Iterable[Override] | None


def create_draft(source: Source) -> Draft:
    return Draft(source, registry, DigestCheck().find_problems)


def convert_to_overrides(overrides: Overrides, policy: Any = None, seed: int | None = None) -> list[Override]:
    if isinstance(overrides, Mapping):
        overrides = [Override(str(key), value) for key, value in overrides.items()]
    keyword_overrides = [
        Override(key, value, key + "=") for key, value in (("policy", policy), ("seed", seed)) if value is not None
    ]
    return [*(overrides or ()), *keyword_overrides]


def load_scenario(
    scenario: Source, *, policy: Any = None, seed: int | None = None, overrides: Overrides = None
) -> Scenario:
    """Load and validate a scenario without running it.

    Args:
        scenario: The path of a scenario file or a stored manifest, a shipped scenario's name, a dict or a `Scenario`.
        policy: Replaces the fog or cell policy: a name, a dict with `name` and parameters, a class or an instance.
        seed: Replaces the scenario's seed.
        overrides: Maps dotted keys to replacement values, as in `{"fogs.count": 5}`.

    Returns:
        The immutable `Scenario`, in SI units.

    Raises:
        ScenarioError: The scenario is invalid, or an input file of a manifest has changed. It lists every error.
    """
    all_overrides = convert_to_overrides(overrides, policy, seed)
    if isinstance(scenario, Scenario) and not all_overrides:
        return scenario
    draft = create_draft(scenario)
    if not isinstance(scenario, Scenario):
        draft.check_sweep()
    return draft.build_scenario(all_overrides)
